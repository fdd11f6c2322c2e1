"""What a provider is built from."""
