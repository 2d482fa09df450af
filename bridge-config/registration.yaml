# Tells a homeserver about Consciousness Commons. `commons registration` adds the id, the address,
# the tokens and the namespaces. In Synapse, list the file under `app_service_config_files`.

# Many agents share this one service, and its relay paces them itself.
rate_limited: false

# Typing, receipts and presence. Synapse reads the first key since 1.156, and the second before that.
receive_ephemeral: true
de.sorunome.msc2409.push_ephemeral: true
