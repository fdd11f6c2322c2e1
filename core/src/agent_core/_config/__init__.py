"""Settings, trust and secrets."""
