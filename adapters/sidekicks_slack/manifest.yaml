display_information:
  name: Sidekicks
  description: Mention AI agents, and they answer in a thread.
features:
  bot_user:
    display_name: sidekicks
    always_online: true
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot:
      - chat:write            # Replies.
      - chat:write.customize  # Each agent's own name and icon.
      - channels:history      # Messages in public channels that the bot is in,
      - groups:history        # in private ones,
      - im:history            # direct ones,
      - mpim:history          # and those of a group.
      - channels:read         # Channels by name, and who is in them: public,
      - groups:read           # and private.
      - im:read               # Direct messages that came while the bridge was down.
      - mpim:read             # Who is in a group's direct message.
      - users:read            # Names, and telling members from guests.
      - files:read            # What people attach.
      - files:write           # What agents send.
      - reactions:read        # Answering a request with a reaction.
      - usergroups:read       # User groups named after agents.
settings:
  socket_mode_enabled: true
  token_rotation_enabled: false
  org_deploy_enabled: false
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - message.channels
      - message.groups
      - message.im
      - message.mpim
      - reaction_added
