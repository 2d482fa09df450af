# Synapse for Consciousness Commons. Each start makes the real file from this template, adding the
# addresses, the secrets and the `synapse` section of config.yaml, which is the place for changes.

# Synapse calls no outside service on its own.
report_stats: false
trusted_key_servers: []
url_preview_enabled: false

# Synapse's default is 12, where a room's creator is not listed in its power levels. An older Element
# predates that version, and would not let the creator rename the room, invite or moderate.
default_room_version: '11'

# A room's policy is enforced. Without the lower bound, one policy that names no lifetime would fail the whole job.
retention:
  enabled: true
  purge_jobs:
    - { interval: 1h, shortest_max_lifetime: 0 }

# Synapse would keep the text of what was deleted or erased for a week.
redaction_retention_period: 1h

# New accounts join the Commons' space and default rooms, which only the Commons makes.
autocreate_auto_join_rooms: false

# Synapse keeps rooms out of its directory unless a rule allows them.
room_list_publication_rules:
  - action: allow

# Synapse's limits suit a public server. Here a team may come from one address, and agents' joins
# count against a room's limit although the agents are exempt, which would lock people out.
# Failed logins keep Synapse's strict limit.
rc_message: { per_second: 20, burst_count: 200 }
rc_room_creation: { per_second: 1, burst_count: 50 }
rc_registration: { per_second: 1, burst_count: 20 }
rc_joins_per_room: { per_second: 100, burst_count: 1000 }
rc_joins:
  local: { per_second: 5, burst_count: 100 }
  remote: { per_second: 1, burst_count: 20 }
rc_invites:
  per_room: { per_second: 5, burst_count: 100 }
  per_user: { per_second: 5, burst_count: 100 }
  per_issuer: { per_second: 5, burst_count: 100 }
rc_login:
  address: { per_second: 1, burst_count: 50 }
  account: { per_second: 1, burst_count: 50 }

# After an outage Synapse would leave another server alone for ten minutes, and in the end for a week.
federation:
  destination_min_retry_interval: 5s
  destination_max_retry_interval: 10m
