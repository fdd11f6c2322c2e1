from agent_plugin_rag.fusion import fuse


def test_fusion_prefers_agreement():
    assert fuse("abc", "dbe") == ["b", "a", "d", "c", "e"]
