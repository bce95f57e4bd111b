-- A dump of a store in format 1. Every later release must open it, so it is never edited.
BEGIN TRANSACTION;
CREATE TABLE agents (agent_id TEXT PRIMARY KEY, fields TEXT NOT NULL) STRICT;
INSERT INTO "agents" VALUES('me','["me","me","mailbox","me","local",true,true,"builtin",1798914017.2963638,1798914017.2963638,1798914017.2963638,"",true,"","",true,[],[]]');
INSERT INTO "agents" VALUES('n90af07a','["n90af07a","Zoë","mailbox","mailbox/old","local",true,true,"manual",1798914017.3024864,1798914017.3024864,0.0,"",true,"","",true,["z"],["Old"]]');
INSERT INTO "agents" VALUES('g3ce29b1','["g3ce29b1","Off","mailbox","mailbox/off","local",false,true,"manual",1798914017.4074779,1798914017.4074779,0.0,"",true,"","",true,[],[]]');
INSERT INTO "agents" VALUES('aca12653','["aca12653","Far","remote","Far","away",true,true,"manual",1798914017.5160615,1798914017.5160615,0.0,"",false,"","",true,[],[]]');
CREATE TABLE bodies (seq INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;
INSERT INTO "bodies" VALUES(1,'one'||char(13,10)||'''二''');
INSERT INTO "bodies" VALUES(2,'the answer');
INSERT INTO "bodies" VALUES(3,'waiting');
CREATE TABLE chains (agent_id TEXT PRIMARY KEY, hops INT, delivered_at REAL, as_of_seq INT) STRICT, WITHOUT ROWID;
INSERT INTO "chains" VALUES('me',0,0.0,2);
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
INSERT INTO "messages" VALUES(1,'587bbefb-9637-4eb1-83be-1289ccf23dfd',1.79891401756547141075e+09,'r1','k','','me','me','me','mailbox','me','local','',1,'','n90af07a','Zoë','zoë:n90af07a','mailbox','mailbox/old','local','',0,'resume',10,'b5ddb8f9030b8d82825a480507fa752ad17b973c81cb276acf49b54d36b8a9e3',1,0,'64530d5b-07d9-4b45-8fa7-0d5bdd4cbac3','accepted_by_provider','settled','','','mailbox','stored in the mailbox','',0,0,1,0,1.79891401756547141075e+09,1,'',0.0);
INSERT INTO "messages" VALUES(2,'64530d5b-07d9-4b45-8fa7-0d5bdd4cbac3',1.79891401759473443027e+09,'','','587bbefb-9637-4eb1-83be-1289ccf23dfd','n90af07a','Zoë','zoë:n90af07a','mailbox','mailbox/old','local','',1,'','me','me','me','mailbox','me','local','',0,'resume',10,'a7c9985d46ca5719357525cc365641e45d6882fb66949d4c08989883f8148c8b',1,1,'','accepted_by_provider','settled','','','mailbox','stored in the mailbox','',0,0,1,0,1.79891401759473443027e+09,0,'',0.0);
INSERT INTO "messages" VALUES(3,'54ca736e-9837-490a-8263-7a2d23b582e8',1.7989140176802825928e+09,'','','','me','me','me','mailbox','me','local','',1,'','aca12653','Far','far:aca12653@away','remote','Far','away','',0,'resume',7,'80cfa3e7f28dde4df64436b652230aff28d7779116d1369c21ef2bbf37261d71',1,0,'','accepted_by_axiowl','queued','node away to connect: its link is down, and only it can open one','','','','',0,0,1,0,1.798914017680798769e+09,0,'',0.0);
CREATE TABLE nodes (
        node_id TEXT PRIMARY KEY, host TEXT, user TEXT, key TEXT, port INT, program TEXT, exposes TEXT
    ) STRICT;
INSERT INTO "nodes" VALUES('away','','','',0,'','Zoë
me');
CREATE INDEX open_messages ON messages (seq) WHERE phase != 'settled';
CREATE INDEX messages_by_target ON messages (target_id);
CREATE INDEX unread_messages ON messages (target_id) WHERE unread;
CREATE INDEX messages_by_run ON messages (run_id) WHERE run_id != '';
CREATE INDEX messages_by_read_key ON messages (read_key) WHERE read_key != '';
CREATE UNIQUE INDEX messages_by_key ON messages (sender_id, idempotency_key) WHERE idempotency_key != '';
COMMIT;
PRAGMA user_version = 1;
