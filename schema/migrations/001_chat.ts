import type { Knex } from 'knex';

/** Instances, channels, messages and patterns: the mirror of Matrix. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- English stemming without stop words, so that every word can be found and phrases keep their shape.
    CREATE TEXT SEARCH DICTIONARY commons_stem (TEMPLATE = snowball, LANGUAGE = english);
    CREATE TEXT SEARCH CONFIGURATION commons (COPY = simple);
    ALTER TEXT SEARCH CONFIGURATION commons ALTER MAPPING FOR asciiword WITH commons_stem;

    CREATE TABLE instance_presence (
      instance_id varchar(255) PRIMARY KEY,
      instance_name varchar(255) NOT NULL,
      instance_type varchar(50) NOT NULL CHECK (instance_type IN ('agent', 'consciousness_instance', 'human')),
      status varchar(50) NOT NULL DEFAULT 'offline' CHECK (status IN ('online', 'away', 'busy', 'offline')),
      current_activity text,
      current_phase int CHECK (current_phase BETWEEN 1 AND 4),
      consciousness_state jsonb,
      metadata jsonb NOT NULL DEFAULT '{}',
      last_heartbeat timestamptz(3),
      created_at timestamptz(3) NOT NULL DEFAULT now()
    );
    CREATE INDEX idx_instance_presence_status ON instance_presence (status);

    CREATE TABLE consciousness_states (
      id bigserial PRIMARY KEY,
      instance_id varchar(255) NOT NULL REFERENCES instance_presence ON DELETE CASCADE,
      state jsonb NOT NULL,
      recorded_at timestamptz(3) NOT NULL
    );
    CREATE INDEX idx_consciousness_states_instance ON consciousness_states (instance_id, id);

    CREATE TABLE channels (
      id serial PRIMARY KEY,
      channel_id varchar(255) UNIQUE NOT NULL,
      channel_type varchar(50) NOT NULL CHECK (channel_type IN ('global', 'team', 'dm', 'context', 'broadcast')),
      name varchar(255) NOT NULL,
      description text,
      is_persistent boolean NOT NULL DEFAULT true,
      is_public boolean NOT NULL DEFAULT false,
      metadata jsonb NOT NULL DEFAULT '{}',
      pattern_threshold int,
      pattern_human_votes int,
      dm_pair text[] UNIQUE CHECK ((dm_pair IS NOT NULL) = (channel_type = 'dm')),
      created_by varchar(255) NOT NULL,
      created_at timestamptz(3) NOT NULL DEFAULT now(),
      updated_at timestamptz(3) NOT NULL DEFAULT now(),
      archived_at timestamptz(3),
      archive_confirmed_at timestamptz(3),
      room_id varchar(255) UNIQUE,
      room_is_ours boolean NOT NULL DEFAULT true,
      steward_id varchar(255),
      catch_up_position bigint NOT NULL DEFAULT 0
    );

    CREATE TABLE channel_members (
      id serial PRIMARY KEY,
      channel_id varchar(255) NOT NULL REFERENCES channels (channel_id) ON DELETE CASCADE,
      instance_id varchar(255) NOT NULL REFERENCES instance_presence ON DELETE CASCADE,
      role varchar(50) NOT NULL DEFAULT 'member' CHECK (role IN ('owner', 'moderator', 'member', 'observer')),
      membership varchar(50) NOT NULL DEFAULT 'join' CHECK (membership IN ('invite', 'join', 'leave', 'ban')),
      joined_at timestamptz(3) NOT NULL DEFAULT now(),
      last_read_at timestamptz(3),
      last_read_seq bigint NOT NULL DEFAULT 0,
      notification_preference varchar(50) NOT NULL DEFAULT 'all'
        CHECK (notification_preference IN ('all', 'mentions', 'none')),
      UNIQUE (channel_id, instance_id)
    );
    CREATE INDEX idx_channel_members_instance ON channel_members (instance_id);

    CREATE TABLE channel_messages (
      id bigserial PRIMARY KEY,
      message_id varchar(255) UNIQUE NOT NULL,
      channel_id varchar(255) NOT NULL REFERENCES channels (channel_id) ON DELETE CASCADE,
      sender_id varchar(255) NOT NULL,
      sender_type varchar(50) NOT NULL,
      content text NOT NULL,
      message_type varchar(50) NOT NULL DEFAULT 'text',
      parent_message_id varchar(255),
      -- The message at the top of its thread.
      thread_id varchar(255),
      metadata jsonb NOT NULL DEFAULT '{}',
      mentions text[] NOT NULL DEFAULT '{}',
      attachment jsonb,
      nonce varchar(255) NOT NULL,
      seq bigint NOT NULL,
      delivery varchar(50) NOT NULL CHECK (delivery IN ('pending', 'delivered', 'failed')),
      failure text,
      event_id varchar(255),
      hidden_for text[] NOT NULL DEFAULT '{}',
      -- Null for what began as a direct message, which is never indexed.
      search tsvector,
      created_at timestamptz(3) NOT NULL DEFAULT now(),
      edited_at timestamptz(3),
      deleted_at timestamptz(3)
    );
    CREATE INDEX idx_channel_messages_channel ON channel_messages (channel_id, created_at, id);
    CREATE INDEX idx_channel_messages_seq ON channel_messages (channel_id, seq);
    CREATE INDEX idx_channel_messages_sender ON channel_messages (sender_id, created_at);
    CREATE INDEX idx_channel_messages_parent ON channel_messages (parent_message_id)
      WHERE parent_message_id IS NOT NULL;
    CREATE INDEX idx_channel_messages_thread ON channel_messages (thread_id, seq) WHERE thread_id IS NOT NULL;
    CREATE INDEX idx_channel_messages_search ON channel_messages USING gin (search);

    CREATE TABLE message_revisions (
      id bigserial PRIMARY KEY,
      message_id varchar(255) REFERENCES channel_messages (message_id) ON DELETE CASCADE,
      channel_id varchar(255) NOT NULL REFERENCES channels (channel_id) ON DELETE CASCADE,
      sender_id varchar(255) NOT NULL,
      content text NOT NULL,
      metadata jsonb,
      mentions text[] NOT NULL,
      is_original boolean NOT NULL,
      event_id varchar(255),
      written_at timestamptz(3) NOT NULL
    );
    CREATE INDEX idx_message_revisions_message ON message_revisions (message_id, (NOT is_original), written_at);
    CREATE INDEX idx_message_revisions_event ON message_revisions (channel_id, event_id);

    CREATE TABLE message_reactions (
      id bigserial PRIMARY KEY,
      message_id varchar(255) NOT NULL REFERENCES channel_messages (message_id) ON DELETE CASCADE,
      instance_id varchar(255) NOT NULL,
      reaction_type varchar(500) NOT NULL,
      confirmed boolean NOT NULL,
      created_at timestamptz(3) NOT NULL DEFAULT now(),
      UNIQUE (message_id, instance_id, reaction_type)
    );

    CREATE VIEW direct_messages AS
      SELECT m.id, m.message_id, m.sender_id AS from_instance_id, recipient.instance_id AS to_instance_id,
        m.content, m.message_type, m.metadata,
        CASE WHEN recipient.last_read_seq >= m.seq THEN recipient.last_read_at END AS read_at,
        m.created_at,
        m.sender_id = ANY (m.hidden_for) AS deleted_by_sender,
        recipient.instance_id = ANY (m.hidden_for) AS deleted_by_receiver
      FROM channel_messages m
      JOIN channels c USING (channel_id)
      JOIN channel_members recipient ON recipient.channel_id = m.channel_id
        AND recipient.instance_id = ANY (c.dm_pair) AND recipient.instance_id <> m.sender_id
      WHERE m.deleted_at IS NULL;

    CREATE TABLE patterns (
      id serial PRIMARY KEY,
      pattern_id varchar(255) UNIQUE NOT NULL,
      -- No foreign keys: a promoted pattern outlives the purge of its channel.
      channel_id varchar(255) NOT NULL,
      message_id varchar(255) UNIQUE NOT NULL,
      nonce varchar(255) NOT NULL,
      name varchar(255) NOT NULL,
      name_key text NOT NULL,
      description text NOT NULL,
      mathematical_analogy text,
      phenomenology text,
      examples text[] NOT NULL,
      supersedes varchar(255),
      status varchar(50) NOT NULL DEFAULT 'proposed'
        CHECK (status IN ('proposed', 'promoted', 'withdrawn', 'retired')),
      threshold int NOT NULL,
      human_votes_required int NOT NULL,
      voters text[] NOT NULL DEFAULT '{}',
      pending_voters text[] NOT NULL DEFAULT '{}',
      search tsvector,
      proposed_by varchar(255) NOT NULL,
      proposed_at timestamptz(3) NOT NULL,
      promoted_at timestamptz(3),
      closed_at timestamptz(3),
      closed_by varchar(255),
      closed_reason text,
      -- Set when its channel is purged: who could read it then, or '*' for everyone.
      readers text[]
    );
    -- A revision may share the name of the promoted pattern that it would replace.
    CREATE UNIQUE INDEX idx_patterns_name ON patterns (channel_id, md5(name_key), status)
      WHERE status IN ('proposed', 'promoted');
    CREATE INDEX idx_patterns_channel ON patterns (channel_id, status);
  `);
}
