// Two Synapses are slow to start, so all the tests that need them run from this file.
import './encrypted.ts';
import './guests.ts';
import './peers.ts';
import './team.ts';
import './remote-steps.ts';
import './three-servers.ts';
import './old-peer.ts';
