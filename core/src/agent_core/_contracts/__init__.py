"""What plugins implement and contribute."""
