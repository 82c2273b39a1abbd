BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE audit (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	at DOUBLE NOT NULL, 
	person TEXT NOT NULL, 
	action TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	thread TEXT, 
	detail TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,1.79888991144855260847e+09,'@ana5f7ec996:localhost','asked','coder','["matrix", "!EBKkOw3yMmaC2yEPDT-GI4AtZdlkbyQKkpjAiL5I9pk", "$6OZZDTJWutQ5AyFT7aWNoKm_ngLZ0wV8tbw4CYv2JF8"]','');
INSERT INTO "audit" VALUES(2,1.79888991170761036869e+09,'U0ANA00000','asked','coder','["slack", "CDC3B6B3E27", "1798889911.685219"]','');
INSERT INTO "audit" VALUES(3,1.79888991174409818649e+09,'U0ANA00000','model','coder','["slack", "CDC3B6B3E27", "1798889911.685219"]','large');
INSERT INTO "audit" VALUES(4,1.79888991176776933669e+09,'U0ANA00000','asked','coder','["slack", "CDC3B6B3E27", "1798889911.685219"]','');
INSERT INTO "audit" VALUES(5,1.79888991180042266846e+09,'U0BOB00000','asked','coder','["slack", "CDC3B6B3E27", "1798889911.685219"]','');
INSERT INTO "audit" VALUES(6,1.79888991232702612869e+09,'U0ANA00000','asked','coder','["slack", "CDC3B6B3E27", "1798889912.324193"]','');
CREATE TABLE choices (
	thread TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	setting TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (thread, agent, setting)
);
INSERT INTO "choices" VALUES('["slack", "CDC3B6B3E27", "1798889911.685219"]','coder','model','large');
CREATE TABLE facts (
	platform TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (platform, "key")
);
INSERT INTO "facts" VALUES('','channel dev','{"listed": ["coder"], "invited": ["coder"]}');
INSERT INTO "facts" VALUES('matrix','seals','["bbb391aad396d834abec1c858a68030a", "7205d9cb10b8f9de1500b325fcaf5c31"]');
INSERT INTO "facts" VALUES('slack','seals','["9488a24dc91f36bef317ae1000ab68aa", "fcba6ccdc0db02f44ec7c0b34858d156"]');
INSERT INTO "facts" VALUES('matrix','sync @bot5f7ec996:localhost','s11_3_0_1_1_1_1_9_0_1_1_1_1_1');
INSERT INTO "facts" VALUES('matrix','room #dev5f7ec996:localhost','!EBKkOw3yMmaC2yEPDT-GI4AtZdlkbyQKkpjAiL5I9pk');
INSERT INTO "facts" VALUES('slack','first start T0HOME0001','1798889911.0378778');
INSERT INTO "facts" VALUES('slack','room #dev','CDC3B6B3E27');
INSERT INTO "facts" VALUES('slack','cursor T0HOME0001','1798889912.347255');
INSERT INTO "facts" VALUES('','offer coder','{"commands": {"compact": "Shortens the history."}, "settings": {"mode": {"id": "mode", "current": "auto", "names": {"auto": "Auto", "default": "Default", "plan": "Plan"}}, "model": {"id": "model", "current": "small", "names": {"small": "Small", "large": "Large"}}, "thought_level": {"id": "thought_level", "current": "low", "names": {"low": "Low", "high": "High"}}}}');
CREATE TABLE inbox (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	platform TEXT NOT NULL, 
	room TEXT NOT NULL, 
	message TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	revision TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	event TEXT
);
INSERT INTO "inbox" VALUES(1,'matrix','!EBKkOw3yMmaC2yEPDT-GI4AtZdlkbyQKkpjAiL5I9pk','$6OZZDTJWutQ5AyFT7aWNoKm_ngLZ0wV8tbw4CYv2JF8','message','',1.79888991144029831885e+09,NULL);
INSERT INTO "inbox" VALUES(2,'slack','CDC3B6B3E27','1798889911.685219','message','',1.79888991168768763544e+09,NULL);
INSERT INTO "inbox" VALUES(3,'slack','CDC3B6B3E27','1798889911.734966','message','',1.79888991173664355279e+09,NULL);
INSERT INTO "inbox" VALUES(4,'slack','CDC3B6B3E27','1798889911.757991','message','',1.79888991175858139991e+09,NULL);
INSERT INTO "inbox" VALUES(5,'slack','CDC3B6B3E27','1798889911.796089','message','',1.79888991179666423792e+09,NULL);
INSERT INTO "inbox" VALUES(6,'slack','CDC3B6B3E27','1798889912.324193','message','',1.79888991232492637638e+09,NULL);
INSERT INTO "inbox" VALUES(7,'slack','CDC3B6B3E27','1798889912.347255','message','',1.79888991234870648382e+09,'{"room": "CDC3B6B3E27", "id": "1798889912.347255", "sender": "U0EVE00000", "sender_name": "", "text": "@coder not yet handled", "root": null, "files": [], "reply_to": null, "mentions_others": false, "from_bot": false, "direct": false, "age": 0.0009567737579345703, "kind": "message"}');
CREATE TABLE posts (
	id TEXT NOT NULL, 
	platform TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	draft TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "posts" VALUES('fe0b855f220d42348926739762fa27e4','slack',1.79888991176829123497e+09,'{"thread":{"platform":"slack","room":"CDC3B6B3E27","root":"1798889911.685219"},"owner":"turn 3","agent":"coder","author":{"title":"coder","icon":""},"notify":[],"buttons":[{"label":"Stop","value":"stop:3:","style":"plain"}],"only_for":null,"file":null,"if_refused":"","urgent":false,"turn":3,"open":true,"text":"Half","footer":"","message":"1798889911.787817","call":null,"id":"fe0b855f220d42348926739762fa27e4","at":1798889911.7682912}');
INSERT INTO "posts" VALUES('fc31a76e0a0a443aa4f483c33389985a','slack',1.79888991180088186265e+09,'{"thread":{"platform":"slack","room":"CDC3B6B3E27","root":"1798889911.685219"},"owner":"turn 4","agent":"coder","author":{"title":"coder","icon":""},"notify":[],"buttons":[{"label":"Stop","value":"stop:4:","style":"plain"}],"only_for":null,"file":null,"if_refused":"","urgent":false,"turn":4,"open":true,"text":"","footer":"⏳ Queued: number 1 in this thread.","message":"1798889912.308128","call":null,"id":"fc31a76e0a0a443aa4f483c33389985a","at":1798889911.8008819}');
INSERT INTO "posts" VALUES('dde39185cbc0420991b729c7fb1d34af','slack',1.79888991233392691619e+09,'{"thread":{"platform":"slack","room":"CDC3B6B3E27","root":"1798889912.324193"},"owner":"request","agent":null,"author":null,"notify":["U0ANA00000"],"buttons":[{"label":"Approve","value":"approve:426ccea11cf347739984b7f69c82b531:","style":"go"},{"label":"Approve for this turn","value":"approve:426ccea11cf347739984b7f69c82b531:turn","style":"plain"},{"label":"Deny","value":"deny:426ccea11cf347739984b7f69c82b531:","style":"stop"}],"only_for":null,"file":null,"if_refused":"","urgent":true,"turn":5,"open":true,"text":"🔐 **coder** asks for permission: `ls`","footer":"Answer with `!approve` · `!approve turn` · `!deny`","message":"1798889912.335644","call":null,"id":"dde39185cbc0420991b729c7fb1d34af","at":1798889912.333927}');
CREATE TABLE processes (
	marker TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	place TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (marker)
);
INSERT INTO "processes" VALUES('f9c90147a3214028a641e05d32479cca','coder','{"kind":"local","name":"","engine":"","namespace":"","container":"","entered_by_command":false,"as_written":[]}',1.79888991145589590076e+09);
CREATE TABLE sent (
	room TEXT NOT NULL, 
	message TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	agent TEXT, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (room, message)
);
INSERT INTO "sent" VALUES('!EBKkOw3yMmaC2yEPDT-GI4AtZdlkbyQKkpjAiL5I9pk','$R-7P_d2HRY72J0Tbn4NThnbw1OGT4tNON-iGvvbltEk','["matrix", "!EBKkOw3yMmaC2yEPDT-GI4AtZdlkbyQKkpjAiL5I9pk", "$6OZZDTJWutQ5AyFT7aWNoKm_ngLZ0wV8tbw4CYv2JF8"]','coder',1.7988899116562831402e+09);
INSERT INTO "sent" VALUES('CDC3B6B3E27','1798889911.727929','["slack", "CDC3B6B3E27", "1798889911.685219"]','coder',1.79888991173136520386e+09);
INSERT INTO "sent" VALUES('CDC3B6B3E27','1798889911.747446','["slack", "CDC3B6B3E27", "1798889911.685219"]',NULL,1.79888991174785184854e+09);
INSERT INTO "sent" VALUES('CDC3B6B3E27','1798889911.787817','["slack", "CDC3B6B3E27", "1798889911.685219"]','coder',1.79888991179514598842e+09);
INSERT INTO "sent" VALUES('CDC3B6B3E27','1798889912.308128','["slack", "CDC3B6B3E27", "1798889911.685219"]','coder',1.79888991230874013904e+09);
INSERT INTO "sent" VALUES('CDC3B6B3E27','1798889912.335644','["slack", "CDC3B6B3E27", "1798889912.324193"]',NULL,1.79888991233610796927e+09);
CREATE TABLE sessions (
	thread TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	session TEXT, 
	folder TEXT NOT NULL, 
	seen INTEGER, 
	briefing TEXT NOT NULL, 
	cost DOUBLE NOT NULL, 
	PRIMARY KEY (thread, agent)
);
INSERT INTO "sessions" VALUES('["matrix", "!EBKkOw3yMmaC2yEPDT-GI4AtZdlkbyQKkpjAiL5I9pk", "$6OZZDTJWutQ5AyFT7aWNoKm_ngLZ0wV8tbw4CYv2JF8"]','coder','eea5f01d022141d0b33fbeb195c08a0f','/srv/example/work',1,'3467699857504efc',0.0);
INSERT INTO "sessions" VALUES('["slack", "CDC3B6B3E27", "1798889911.685219"]','coder','a9e1a4174cea439db3e309f8f2e4fccd','/srv/example/work',5,'1a96535e97dcd11c',0.0);
INSERT INTO "sessions" VALUES('["slack", "CDC3B6B3E27", "1798889912.324193"]','coder','67b5bb5a1dc2450db10a43ae80f6380b','/srv/example/work',7,'58f0c35ab9d0487b',0.0);
CREATE TABLE threads (
	thread TEXT NOT NULL, 
	agent TEXT, 
	partner TEXT, 
	floor INTEGER NOT NULL, 
	PRIMARY KEY (thread)
);
INSERT INTO "threads" VALUES('["matrix", "!EBKkOw3yMmaC2yEPDT-GI4AtZdlkbyQKkpjAiL5I9pk", "$6OZZDTJWutQ5AyFT7aWNoKm_ngLZ0wV8tbw4CYv2JF8"]','coder','@ana5f7ec996:localhost',0);
INSERT INTO "threads" VALUES('["slack", "CDC3B6B3E27", "1798889911.685219"]','coder','U0BOB00000',0);
INSERT INTO "threads" VALUES('["slack", "CDC3B6B3E27", "1798889912.324193"]','coder','U0ANA00000',0);
CREATE TABLE transcript (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	thread TEXT NOT NULL, 
	room TEXT NOT NULL, 
	message TEXT, 
	sender TEXT, 
	name TEXT NOT NULL, 
	agent TEXT, 
	allowed BOOLEAN NOT NULL, 
	text TEXT NOT NULL, 
	files TEXT NOT NULL, 
	reply_to TEXT, 
	at DOUBLE NOT NULL
);
INSERT INTO "transcript" VALUES(1,'["matrix", "!EBKkOw3yMmaC2yEPDT-GI4AtZdlkbyQKkpjAiL5I9pk", "$6OZZDTJWutQ5AyFT7aWNoKm_ngLZ0wV8tbw4CYv2JF8"]','!EBKkOw3yMmaC2yEPDT-GI4AtZdlkbyQKkpjAiL5I9pk','$6OZZDTJWutQ5AyFT7aWNoKm_ngLZ0wV8tbw4CYv2JF8','@ana5f7ec996:localhost','Ana',NULL,1,'@coder hello','[]',NULL,1.79888991144664096835e+09);
INSERT INTO "transcript" VALUES(2,'["matrix", "!EBKkOw3yMmaC2yEPDT-GI4AtZdlkbyQKkpjAiL5I9pk", "$6OZZDTJWutQ5AyFT7aWNoKm_ngLZ0wV8tbw4CYv2JF8"]','!EBKkOw3yMmaC2yEPDT-GI4AtZdlkbyQKkpjAiL5I9pk',NULL,NULL,'coder','coder',1,'echo: hello','[]',NULL,1.79888991157784843442e+09);
INSERT INTO "transcript" VALUES(3,'["slack", "CDC3B6B3E27", "1798889911.685219"]','CDC3B6B3E27','1798889911.685219','U0ANA00000','Ana',NULL,1,'@coder read this','[["notes.txt", "text/plain", 5, "url http://127.0.0.1:39425/files-pri/T0HOME0001-FBDAC2E04FE/download/notes.txt"]]',NULL,1.79888991170744442938e+09);
INSERT INTO "transcript" VALUES(4,'["slack", "CDC3B6B3E27", "1798889911.685219"]','CDC3B6B3E27',NULL,NULL,'coder','coder',1,'echo: read this','[]',NULL,1.79888991172790265078e+09);
INSERT INTO "transcript" VALUES(5,'["slack", "CDC3B6B3E27", "1798889911.685219"]','CDC3B6B3E27','1798889911.757991','U0ANA00000','Ana',NULL,1,'@coder [["say", "Half"], ["gate", "never"]]','[]',NULL,1.79888991176763129238e+09);
INSERT INTO "transcript" VALUES(6,'["slack", "CDC3B6B3E27", "1798889911.685219"]','CDC3B6B3E27','1798889911.796089','U0BOB00000','Bob',NULL,1,'@coder queued','[]',NULL,1.79888991180025148387e+09);
INSERT INTO "transcript" VALUES(7,'["slack", "CDC3B6B3E27", "1798889912.324193"]','CDC3B6B3E27','1798889912.324193','U0ANA00000','Ana',NULL,1,'@coder [["ask", "ls"]]','[]',NULL,1.79888991232690286631e+09);
CREATE TABLE turns (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	thread TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	requester TEXT NOT NULL, 
	requester_name TEXT NOT NULL, 
	entry INTEGER NOT NULL, 
	prompt TEXT, 
	state TEXT NOT NULL, 
	direct BOOLEAN NOT NULL, 
	handed_by TEXT, 
	chain INTEGER, 
	author TEXT, 
	changed DOUBLE NOT NULL, 
	at DOUBLE NOT NULL
);
INSERT INTO "turns" VALUES(1,'["matrix", "!EBKkOw3yMmaC2yEPDT-GI4AtZdlkbyQKkpjAiL5I9pk", "$6OZZDTJWutQ5AyFT7aWNoKm_ngLZ0wV8tbw4CYv2JF8"]','coder','@ana5f7ec996:localhost','Ana',1,'hello','done',0,NULL,NULL,NULL,1.79888991157757616038e+09,1.79888991139129829407e+09);
INSERT INTO "turns" VALUES(2,'["slack", "CDC3B6B3E27", "1798889911.685219"]','coder','U0ANA00000','Ana',3,'read this','done',0,NULL,NULL,NULL,1.79888991172771883003e+09,1.79888991168768763544e+09);
INSERT INTO "turns" VALUES(3,'["slack", "CDC3B6B3E27", "1798889911.685219"]','coder','U0ANA00000','Ana',5,'[["say", "Half"], ["gate", "never"]]','running',0,NULL,NULL,NULL,1.7988899117754075527e+09,1.79888991175847840313e+09);
INSERT INTO "turns" VALUES(4,'["slack", "CDC3B6B3E27", "1798889911.685219"]','coder','U0BOB00000','Bob',6,'queued','queued',0,NULL,NULL,NULL,1.79888991180048561091e+09,1.79888991179657864571e+09);
INSERT INTO "turns" VALUES(5,'["slack", "CDC3B6B3E27", "1798889912.324193"]','coder','U0ANA00000','Ana',7,'[["ask", "ls"]]','running',0,NULL,NULL,NULL,1.79888991232959461214e+09,1.79888991232471227646e+09);
CREATE TABLE usage (
	day TEXT NOT NULL, 
	person TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	currency TEXT NOT NULL, 
	turns INTEGER NOT NULL, 
	cost DOUBLE NOT NULL, 
	PRIMARY KEY (day, person, channel, agent, currency)
);
INSERT INTO "usage" VALUES('2027-01-02','@ana5f7ec996:localhost','dev','coder','',1,0.0);
INSERT INTO "usage" VALUES('2027-01-02','U0ANA00000','dev','coder','',3,0.0);
CREATE INDEX audit_at ON audit (at);
CREATE INDEX audit_person ON audit (person, id);
CREATE INDEX inbox_at ON inbox (at);
CREATE UNIQUE INDEX inbox_key ON inbox (platform, room, message, kind, revision);
CREATE INDEX inbox_pending ON inbox (platform, id) WHERE event IS NOT NULL;
CREATE INDEX sent_at ON sent (at);
CREATE INDEX sessions_session ON sessions (session);
CREATE INDEX transcript_at ON transcript (at);
CREATE INDEX transcript_message ON transcript (message);
CREATE INDEX transcript_thread ON transcript (thread, id);
CREATE INDEX turns_chain ON turns (chain);
CREATE INDEX turns_entry ON turns (entry);
CREATE INDEX turns_state ON turns (state);
CREATE INDEX turns_thread ON turns (thread, id);
CREATE TRIGGER audit_no_update BEFORE UPDATE ON audit BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
CREATE TRIGGER audit_no_delete BEFORE DELETE ON audit BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('inbox',7);
INSERT INTO "sqlite_sequence" VALUES('transcript',7);
INSERT INTO "sqlite_sequence" VALUES('audit',6);
INSERT INTO "sqlite_sequence" VALUES('turns',5);
COMMIT;
