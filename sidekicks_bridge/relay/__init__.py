"""Makes the chat say what a reply should say."""
