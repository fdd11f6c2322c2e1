"""Helpers that several plugins need. Import the module you want; nothing here loads by itself."""
