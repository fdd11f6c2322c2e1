import pytest
from agent_core import Agent, ConfigError, Flag
from agent_plugin_manage.extras import WORDS


@pytest.mark.parametrize("plugin", WORDS)
async def test_the_words_of_each_extra_are_its_own(agent_workspace, plugin):
    agent = Agent(plugins=[plugin])
    given = agent.plugins.collect_now("register_cli")
    words = {word for each in given for word in (each.names.split() if isinstance(each, Flag) else [each.name])}
    words |= {each.name for each in agent.plugins.collect_now("register_providers")}
    async with agent.session() as session:
        assert set(WORDS[plugin].split()) <= words | set(await session.toolbox.refresh())


async def test_the_local_model_names_its_plugin(agent_workspace):
    with pytest.raises(ConfigError, match="comes with the plugin local"):
        Agent(plugins=["manage"], disabled_plugins=["local"]).session().models.resolve("local")
