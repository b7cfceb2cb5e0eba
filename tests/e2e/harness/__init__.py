"""What the end-to-end tests add to the demo cluster. docs/testing.md describes its use."""
