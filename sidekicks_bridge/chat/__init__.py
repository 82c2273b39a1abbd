"""The port between the bridge and a chat platform: neutral events in, neutral messages out."""
