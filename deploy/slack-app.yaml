# The Slack app for SENTINEL. Put in your own host, then choose "Create New App" and "From a manifest" at
# https://api.slack.com/apps. See docs/slack.md.
display_information:
  name: SENTINEL
  description: Investigates incidents, and asks the person on call before any rollback
features:
  bot_user:
    display_name: sentinel
    always_online: false
oauth_config:
  # Only for the OAuth install.
  redirect_urls:
    - https://sentinel.example.com/oauth/slack/callback
  scopes:
    bot:
      - chat:write # post and update its own messages
      - channels:read # find a channel, and see whether outsiders can read it
      - groups:read # the same, for a private channel
      - channels:history # find its own message after a reply was lost
      - groups:history # the same, for a private channel
      - users:read # see whether an approver is an active, full member
      - users:read.email # find an approver by the address that PagerDuty has
      - app_mentions:read # hear a question in a card's thread
settings:
  event_subscriptions:
    # SENTINEL answers Slack's check of this address only once it has SLACK_SIGNING_SECRET, so verify it after that.
    request_url: https://sentinel.example.com/webhooks/slack
    bot_events: [app_mention]
  interactivity:
    is_enabled: true
    request_url: https://sentinel.example.com/webhooks/slack
  org_deploy_enabled: false
  socket_mode_enabled: false
  token_rotation_enabled: false
