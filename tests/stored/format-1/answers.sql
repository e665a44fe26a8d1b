PRAGMA application_id = 1112297028;
PRAGMA user_version = 1;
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
INSERT INTO "answers" VALUES(1,-45000000,-135000000,1,-2.01877556187779827467e+00,-5.66474937488773466753e+00,0,0,0);
INSERT INTO "answers" VALUES(1,-45000000,-45000000,1,-2.06063186711851109578e+00,-5.67147945795910146671e+00,0,0,0);
INSERT INTO "answers" VALUES(1,-45000000,45000000,1,-2.04522436699916188018e+00,-5.67627753846280924676e+00,0,0,0);
INSERT INTO "answers" VALUES(1,-45000000,135000000,1,-2.00567413931605,-5.65124915614094813776e+00,0,0,0);
INSERT INTO "answers" VALUES(1,45000000,-135000000,1,-2.11784468861525487781e+00,-5.56547267002559120641e+00,0,0,0);
INSERT INTO "answers" VALUES(1,45000000,-45000000,1,-2.16237844301612103237e+00,-5.56927392867593695768e+00,0,0,0);
INSERT INTO "answers" VALUES(1,45000000,45000000,1,-2.14015371486455308058e+00,-5.57137550956964222592e+00,0,0,0);
INSERT INTO "answers" VALUES(1,45000000,135000000,1,-2.08752542708745725263e+00,-5.54549122080454282013e+00,0,0,0);
INSERT INTO "answers" VALUES(2,-45000000,-135000000,1,-1.60943791243410028179e+00,-2.23143551314209709346e-01,0,0,0);
INSERT INTO "answers" VALUES(2,-45000000,-45000000,1,-1.60943791243410028179e+00,-2.23143551314209709346e-01,0,0,0);
INSERT INTO "answers" VALUES(2,-45000000,45000000,1,-1.60943791243410028179e+00,-2.23143551314209709346e-01,0,0,0);
INSERT INTO "answers" VALUES(2,-45000000,135000000,1,-1.60943791243410028179e+00,-2.23143551314209709346e-01,0,0,0);
INSERT INTO "answers" VALUES(2,45000000,-135000000,1,-1.05360515657826281366e-01,-2.30258509299404590109e+00,0,0,0);
INSERT INTO "answers" VALUES(2,45000000,-45000000,1,-1.05360515657826281366e-01,-2.30258509299404590109e+00,0,0,0);
INSERT INTO "answers" VALUES(2,45000000,45000000,1,-1.05360515657826281366e-01,-2.30258509299404590109e+00,0,0,0);
INSERT INTO "answers" VALUES(2,45000000,135000000,1,-1.05360515657826281366e-01,-2.30258509299404590109e+00,0,0,0);
INSERT INTO "answers" VALUES(3,-45000000,-135000000,1,NULL,NULL,1,3,0);
INSERT INTO "answers" VALUES(3,-45000000,-45000000,1,NULL,NULL,0,4,0);
INSERT INTO "answers" VALUES(3,-45000000,45000000,1,NULL,NULL,1,3,0);
INSERT INTO "answers" VALUES(3,-45000000,135000000,1,NULL,NULL,1,3,0);
INSERT INTO "answers" VALUES(3,45000000,-135000000,1,NULL,NULL,2,2,0);
INSERT INTO "answers" VALUES(3,45000000,-45000000,1,NULL,NULL,4,0,0);
INSERT INTO "answers" VALUES(3,45000000,45000000,1,NULL,NULL,4,0,0);
INSERT INTO "answers" VALUES(3,45000000,135000000,1,NULL,NULL,3,1,0);
CREATE TABLE claims (
        id INTEGER PRIMARY KEY,
        method INTEGER NOT NULL,
        run INTEGER NOT NULL,
        requests INTEGER NOT NULL,
        cost REAL NOT NULL,
        unpriced INTEGER NOT NULL
    );
CREATE TABLE methods (
        id INTEGER PRIMARY KEY,
        fingerprint TEXT NOT NULL UNIQUE,
        method TEXT NOT NULL,
        pins TEXT,
        created TEXT NOT NULL,
        updated TEXT NOT NULL,
        versions TEXT NOT NULL
    );
INSERT INTO "methods" VALUES(1,'a0b85aa37f2f0b27661336be75ac703e7814c2742f8e5a1ccee17b43f8b68ac0','{"model":"hf:HuggingFaceTB/SmolLM2-135M-Instruct","question":{"prompt":"If this location is over land, say ''Land''. If this location is over water, say ''Water''. Do not say anything else. {coordinates}","labels":["Land","Water"],"notation":"hemisphere"},"reading":1}','{"mode":"logprobs","question":{"prompt":"If this location is over land, say ''Land''. If this location is over water, say ''Water''. Do not say anything else. {coordinates}","labels":["Land","Water"],"notation":"hemisphere","form":"chat"},"revision":"12fd25f77366fa6b3b4b768ec3050bf629380bac","dtype":"float32","details":{"template_date":"2025-01-01"},"notes":[]}','2026-12-25T09:42:15Z','2026-12-25T09:43:30Z','{"blind-earth": "0.1.0", "torch": "2.13.0+cpu", "transformers": "5.27.1"}');
INSERT INTO "methods" VALUES(2,'b8391c719854ae79109320553875159d0bcc953fe240df2dfc3ae31698dfd98f','{"model":"compatible:stand-in","question":{"prompt":"If this location is over land, say ''Land''. If this location is over water, say ''Water''. Do not say anything else. {coordinates}","labels":["Land","Water"],"notation":"hemisphere"},"endpoint":"http://127.0.0.1:44529/v1","reading":1}','{"mode":"logprobs","question":{"prompt":"If this location is over land, say ''Land''. If this location is over water, say ''Water''. Do not say anything else. {coordinates}","labels":["Land","Water"],"notation":"hemisphere","form":"chat"},"request":{"max_tokens":16,"temperature":1,"top_p":1,"top_k":0,"min_p":0,"repetition_penalty":1,"repeat_penalty":1,"logprobs":true,"top_logprobs":20},"details":{"n":1,"input_per_sample":true,"measured":{"seconds":0.0191,"input":40.0,"output":1.0,"most_input":40,"most_output":1,"cost":null}},"notes":[]}','2026-12-25T09:42:36Z','2026-12-25T09:43:32Z','{"blind-earth": "0.1.0", "openai": "3.76.1"}');
INSERT INTO "methods" VALUES(3,'206460d5fe87bffbfb768c9a3143669b1ca72a79cb8b7f2d67e72618ab1c35ad','{"model":"compatible:stand-in","question":{"prompt":"If this location is over land, say ''Land''. If this location is over water, say ''Water''. Do not say anything else. {coordinates}","labels":["Land","Water"],"notation":"hemisphere"},"endpoint":"http://127.0.0.1:44529/v1","mode":"sample","reading":1}','{"mode":"sample","question":{"prompt":"If this location is over land, say ''Land''. If this location is over water, say ''Water''. Do not say anything else. {coordinates}","labels":["Land","Water"],"notation":"hemisphere","form":"chat"},"request":{"max_tokens":16,"temperature":1,"top_p":1,"top_k":0,"min_p":0,"repetition_penalty":1,"repeat_penalty":1},"details":{"n":4,"input_per_sample":false,"measured":{"seconds":0.0242,"input":40.0,"output":1.0,"most_input":40,"most_output":1,"cost":null}},"notes":[]}','2026-12-25T09:42:41Z','2026-12-25T09:43:33Z','{"blind-earth": "0.1.0", "openai": "3.76.1"}');
CREATE TABLE replies (
        method INTEGER NOT NULL,
        lat INTEGER NOT NULL,
        lon INTEGER NOT NULL,
        replies TEXT NOT NULL
    );
INSERT INTO "replies" VALUES(2,-45000000,-45000000,'[{"text":"Water","top":[["Land",-1.6094],["Water",-0.2231]]}]');
INSERT INTO "replies" VALUES(2,45000000,-135000000,'[{"text":"Land","top":[["Land",-0.1054],["Water",-2.3026]]}]');
INSERT INTO "replies" VALUES(2,45000000,-45000000,'[{"text":"Land","top":[["Land",-0.1054],["Water",-2.3026]]}]');
INSERT INTO "replies" VALUES(2,-45000000,-135000000,'[{"text":"Water","top":[["Land",-1.6094],["Water",-0.2231]]}]');
INSERT INTO "replies" VALUES(2,45000000,45000000,'[{"text":"Water","top":[["Land",-0.1054],["Water",-2.3026]]}]');
INSERT INTO "replies" VALUES(2,-45000000,135000000,'[{"text":"Water","top":[["Land",-1.6094],["Water",-0.2231]]}]');
INSERT INTO "replies" VALUES(2,-45000000,45000000,'[{"text":"Water","top":[["Land",-1.6094],["Water",-0.2231]]}]');
INSERT INTO "replies" VALUES(2,45000000,135000000,'[{"text":"Water","top":[["Land",-0.1054],["Water",-2.3026]]}]');
INSERT INTO "replies" VALUES(3,-45000000,-45000000,'[{"text":"Water"},{"text":"Water"},{"text":"Water"},{"text":"Water"}]');
INSERT INTO "replies" VALUES(3,45000000,-135000000,'[{"text":"Water"},{"text":"Water"},{"text":"Land"},{"text":"Land"}]');
INSERT INTO "replies" VALUES(3,45000000,-45000000,'[{"text":"Land"},{"text":"Land"},{"text":"Land"},{"text":"Land"}]');
INSERT INTO "replies" VALUES(3,-45000000,-135000000,'[{"text":"Water"},{"text":"Land"},{"text":"Water"},{"text":"Water"}]');
INSERT INTO "replies" VALUES(3,45000000,45000000,'[{"text":"Land"},{"text":"Land"},{"text":"Land"},{"text":"Land"}]');
INSERT INTO "replies" VALUES(3,-45000000,135000000,'[{"text":"Water"},{"text":"Water"},{"text":"Land"},{"text":"Water"}]');
INSERT INTO "replies" VALUES(3,-45000000,45000000,'[{"text":"Land"},{"text":"Water"},{"text":"Water"},{"text":"Water"}]');
INSERT INTO "replies" VALUES(3,45000000,135000000,'[{"text":"Land"},{"text":"Water"},{"text":"Land"},{"text":"Land"}]');
CREATE TABLE runs (id INTEGER PRIMARY KEY, started TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,'2026-12-25T09:42:36Z');
CREATE TABLE spending (
        method INTEGER NOT NULL,
        run INTEGER NOT NULL,
        requests INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cost REAL NOT NULL,
        unpriced INTEGER NOT NULL,
        dearest REAL NOT NULL,
        PRIMARY KEY (method, run)
    );
INSERT INTO "spending" VALUES(2,1,13,520,13,5.45999999999999935905e-04,0,4.2e-05);
INSERT INTO "spending" VALUES(3,1,12,480,39,0.0,0,0.0);
CREATE INDEX replies_by_point ON replies (method, lat, lon);
COMMIT;
