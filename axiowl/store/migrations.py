"""The store's format. Step N takes version N - 1 to N; a released step is never edited."""

MIGRATIONS = (
    """
    CREATE TABLE agents (agent_id TEXT PRIMARY KEY, fields TEXT NOT NULL) STRICT;
    CREATE TABLE nodes (
        node_id TEXT PRIMARY KEY, host TEXT, user TEXT, key TEXT, port INT, program TEXT, exposes TEXT
    ) STRICT;
    CREATE TABLE messages (
        seq INTEGER PRIMARY KEY, message_id TEXT NOT NULL UNIQUE, created_at REAL, run_id TEXT,
        idempotency_key TEXT, reply_to TEXT,
        sender_id TEXT, sender_name TEXT, sender_address TEXT, sender_provider TEXT, sender_session_id TEXT,
        sender_node_id TEXT, sender_cwd TEXT, sender_reachable INT, sender_permissions TEXT,
        target_id TEXT, target_name TEXT, target_address TEXT, provider TEXT, session_id TEXT, node_id TEXT, cwd TEXT,
        strict INT, if_closed TEXT, body_bytes INT, body_sha256 TEXT, hops INT, is_proven_reply INT, reply_id TEXT,
        state TEXT, phase TEXT, waiting_for TEXT, error TEXT, method TEXT, evidence TEXT, lost TEXT, seen INT,
        released INT, attempts INT, drops INT, attempted_at REAL, unread INT, read_key TEXT,
        waited_seconds REAL NOT NULL DEFAULT 0
    ) STRICT;
    CREATE TABLE bodies (seq INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;
    CREATE TABLE chains (agent_id TEXT PRIMARY KEY, hops INT, delivered_at REAL, as_of_seq INT) STRICT, WITHOUT ROWID;
    CREATE INDEX open_messages ON messages (seq) WHERE phase != 'settled';
    CREATE INDEX messages_by_target ON messages (target_id);
    CREATE INDEX unread_messages ON messages (target_id) WHERE unread;
    CREATE INDEX messages_by_run ON messages (run_id) WHERE run_id != '';
    CREATE INDEX messages_by_read_key ON messages (read_key) WHERE read_key != '';
    CREATE UNIQUE INDEX messages_by_key ON messages (sender_id, idempotency_key) WHERE idempotency_key != '';
    """,
)
