"""Rules, and the policy that judges effects by them."""
