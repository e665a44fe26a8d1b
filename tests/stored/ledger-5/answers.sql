PRAGMA application_id = 1112297028;
PRAGMA user_version = 5;
BEGIN TRANSACTION;
CREATE TABLE answers (
        method INTEGER NOT NULL,
        lat INTEGER NOT NULL,
        lon INTEGER NOT NULL,
        status INTEGER NOT NULL,
        logprob_first REAL,
        logprob_second REAL,
        count_first INTEGER NOT NULL,
        count_second INTEGER NOT NULL,
        count_neither INTEGER NOT NULL,
        PRIMARY KEY (method, lat, lon)
    ) WITHOUT ROWID;
INSERT INTO "answers" VALUES(1,-45000000,-135000000,1,-1.60943791243410028179e+00,-2.23143551314209709346e-01,0,0,0);
INSERT INTO "answers" VALUES(1,-45000000,-45000000,1,-1.60943791243410028179e+00,-2.23143551314209709346e-01,0,0,0);
INSERT INTO "answers" VALUES(1,45000000,-135000000,1,-1.05360515657826281366e-01,-2.30258509299404590109e+00,0,0,0);
INSERT INTO "answers" VALUES(1,45000000,-45000000,1,-1.05360515657826281366e-01,-2.30258509299404590109e+00,0,0,0);
INSERT INTO "answers" VALUES(1,45000000,45000000,1,-1.05360515657826281366e-01,-2.30258509299404590109e+00,0,0,0);
CREATE TABLE batches (
        key TEXT PRIMARY KEY,
        method INTEGER NOT NULL,
        state INTEGER NOT NULL,
        batch TEXT NOT NULL,
        cells BLOB
    );
INSERT INTO "batches" VALUES('2a49ad5cbbfa47ed',1,5,'{"key":"2a49ad5cbbfa47ed","state":5,"fingerprint":"821bcaa9738d5b43cf6806e662b051ddbc6e4a9294b77698396d5f72146c998a","map":"renamed","settings":{"id":"compatible:stand-in","base_url":"http://127.0.0.1:46869/v1","server_name":"lab","price":[1.0,2.0]},"key_proof":"5628528617067528","request_id":"5876bc40e017672a","is_trial":true,"cells":5,"requests":5,"worst":0.000050499999999999994,"sent":1798318494.3134124,"id":"batch_e9282080e992497bab5f4c5516c47c03","files":["file-5bc75ed9a67c4a74a1de858774a00273","file-60793bb86fc045e79810784efd86172c"],"answered":5,"is_cancelled":false,"is_over_quota":false}',NULL);
INSERT INTO "batches" VALUES('5614180bf96f4d43',1,3,'{"key":"5614180bf96f4d43","state":3,"fingerprint":"821bcaa9738d5b43cf6806e662b051ddbc6e4a9294b77698396d5f72146c998a","map":"renamed","settings":{"id":"compatible:stand-in","base_url":"http://127.0.0.1:46869/v1","server_name":"lab","price":[1.0,2.0]},"key_proof":"5628528617067528","request_id":"5876bc40e017672a","is_trial":false,"cells":3,"requests":3,"worst":0.000050499999999999994,"sent":1798318495.0830793,"id":"batch_db269844f5274bbfaac017c503ae74b5","files":["file-e348d6a8fcd6458d9fbc6baacaf8f79b"],"answered":0,"is_cancelled":false,"is_over_quota":false}',X'789C3B1015F8F700103B2C5DC774E03D37078C6661606080610028450B8B');
CREATE TABLE choices (
        method INTEGER NOT NULL,
        lat INTEGER NOT NULL,
        lon INTEGER NOT NULL,
        status INTEGER NOT NULL,
        logprobs BLOB,
        counts BLOB,
        PRIMARY KEY (method, lat DESC, lon)
    ) WITHOUT ROWID;
CREATE TABLE claims (
        id INTEGER PRIMARY KEY,
        method INTEGER NOT NULL,
        run INTEGER NOT NULL,
        requests INTEGER NOT NULL,
        cost REAL NOT NULL,
        unpriced INTEGER NOT NULL
    , map TEXT);
CREATE TABLE copies (name TEXT PRIMARY KEY);
CREATE TABLE forgettings (key TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, runs TEXT NOT NULL);
CREATE TABLE forgotten (
        forgetting TEXT NOT NULL,
        lat INTEGER NOT NULL,
        lon INTEGER NOT NULL,
        answer TEXT NOT NULL,
        PRIMARY KEY (forgetting, lat, lon)
    ) WITHOUT ROWID;
CREATE TABLE methods (
        id INTEGER PRIMARY KEY,
        fingerprint TEXT NOT NULL UNIQUE,
        method TEXT NOT NULL,
        pins TEXT,
        created TEXT NOT NULL,
        updated TEXT NOT NULL,
        versions TEXT NOT NULL
    );
INSERT INTO "methods" VALUES(1,'821bcaa9738d5b43cf6806e662b051ddbc6e4a9294b77698396d5f72146c998a','{"model":"compatible:stand-in","question":{"prompt":"If this location is over land, say ''Land''. If this location is over water, say ''Water''. Do not say anything else. {coordinates}","labels":["Land","Water"],"notation":"hemisphere"},"endpoint":"http://127.0.0.1:46869/v1","reading":1}','{"mode":"logprobs","question":{"prompt":"If this location is over land, say ''Land''. If this location is over water, say ''Water''. Do not say anything else. {coordinates}","labels":["Land","Water"],"notation":"hemisphere","form":"chat"},"request":{"max_tokens":16,"temperature":1,"top_p":1,"top_k":0,"min_p":0,"repetition_penalty":1,"repeat_penalty":1,"logprobs":true,"top_logprobs":20},"details":{"n":1,"input_per_sample":true,"measured":{"seconds":0.0043,"input":40.0,"output":1.0,"most_input":40,"most_output":1,"cost":null}},"notes":[]}','2026-12-26T20:54:50Z','2026-12-26T20:54:54Z','{"blind-earth": "0.1.0", "openai": "3.76.1"}');
CREATE TABLE replies (
        method INTEGER NOT NULL,
        lat INTEGER NOT NULL,
        lon INTEGER NOT NULL,
        replies TEXT NOT NULL
    );
INSERT INTO "replies" VALUES(1,-45000000,-135000000,'[{"text":"Water","top":[["Land",-1.6094],["Water",-0.2231]]}]');
INSERT INTO "replies" VALUES(1,45000000,45000000,'[{"text":"Land","top":[["Land",-0.1054],["Water",-2.3026]]}]');
INSERT INTO "replies" VALUES(1,-45000000,-45000000,'[{"text":"Water","top":[["Land",-1.6094],["Water",-0.2231]]}]');
INSERT INTO "replies" VALUES(1,45000000,-135000000,'[{"text":"Land","top":[["Land",-0.1054],["Water",-2.3026]]}]');
INSERT INTO "replies" VALUES(1,45000000,-45000000,'[{"text":"Land","top":[["Land",-0.1054],["Water",-2.3026]]}]');
CREATE TABLE runs (id INTEGER PRIMARY KEY, started TEXT NOT NULL, key TEXT);
INSERT INTO "runs" VALUES(1,'2026-12-26T20:54:53Z','f87f5216860c4fc9b05bea9f837fda1d');
INSERT INTO "runs" VALUES(2,'2026-12-26T20:54:54Z','batch-2a49ad5cbbfa47ed');
CREATE TABLE servers (name TEXT PRIMARY KEY, address TEXT);
INSERT INTO "servers" VALUES('lab','http://127.0.0.1:46869/v1');
CREATE TABLE spending (
        method INTEGER NOT NULL,
        run INTEGER NOT NULL,
        requests INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cost REAL NOT NULL,
        unpriced INTEGER NOT NULL,
        dearest REAL NOT NULL, map TEXT,
        PRIMARY KEY (method, run)
    );
INSERT INTO "spending" VALUES(1,1,5,200,5,2.09999999999999981603e-04,0,4.2e-05,'renamed');
INSERT INTO "spending" VALUES(1,2,5,200,5,1.04999999999999990801e-04,0,2.1e-05,'renamed');
CREATE INDEX replies_by_point ON replies (method, lat, lon);
CREATE UNIQUE INDEX runs_by_key ON runs (key);
COMMIT;
