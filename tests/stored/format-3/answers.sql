PRAGMA application_id = 1112297028;
PRAGMA user_version = 7;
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
CREATE TABLE batches (
        key TEXT PRIMARY KEY,
        method INTEGER NOT NULL,
        state INTEGER NOT NULL,
        batch TEXT NOT NULL,
        cells BLOB
    );
CREATE TABLE choices (
        method INTEGER NOT NULL,
        lat INTEGER NOT NULL,
        lon INTEGER NOT NULL,
        status INTEGER NOT NULL,
        logprobs BLOB,
        counts BLOB, numbers BLOB,
        PRIMARY KEY (method, lat DESC, lon)
    ) WITHOUT ROWID;
INSERT INTO "choices" VALUES(1,1958544885,1332648508,1,X'00000000',NULL,X'020170FF07FD');
INSERT INTO "choices" VALUES(1,1381395435,1322847692,1,X'00000000',NULL,X'02010C023FFF');
INSERT INTO "choices" VALUES(1,1232186039,1110942377,1,X'00000000',NULL,X'020170FF07FD');
INSERT INTO "choices" VALUES(2,51770000,19460000,1,X'4462F1BC',NULL,X'08003601742F8529C2C0B44CA3972B06C0C0884927573688BDC024C64CD12421BBC0F0BDA89DABECB9C06820AC95063FB9C0D8C98898EC0AB8C0E807D7DE3DF3B6C0A0A27742A0FCB5C088C214E39E5DB5C0D0977657B701B5C0E0C8BCF698EEB4C0C0D6F5189ECBB4C0A0D053454467B4C080443EAAF1C4B3C050815217A9E5B2C0E07D5AD18607B2C0100719711547B1C0A0C95756B621B0C0E0F7E63D8A64AEC0E017E773B09DACC0E03F840DCEE6ABC000B074550876ABC0A0F1BABEE004AAC020087064D11DA7C000E41C88DDEFA4C0C0274E7D6DC6A2C000ABD795264BA1C080206AE222209EC000A2E8142F5E9AC00025DC34ED2896C080B4BCC949E192C0005FB286443390C00091A99F8D738AC000BE8DEA6FAF86C0005FF1BD001F83C00000E9D437B07EC000BCDDEDA1A076C0007C93C27FC26BC000D05D09197B5BC000A0002F012C35C00040E1A94BC44C400044608F19AC614000C8E3A75F996E4000425FD688A3744000B8B5B5B16F7A40004268842B6D804000746266DE3F824000BF447AAE7C8440003F6F08387987400043556081218B4080617BF8D559914080881ABB1AAE954080014088AC199A400015E0FC335DA040C0CCE6C33B60A440409A78344425A940807C5DD3DDFBAD40D00ED91EC217B14050AD09A5DB83B340D006F03DB355B540A0FC672E1A11B840F0277F1C59A5BB40687DFF72C547C040');
INSERT INTO "choices" VALUES(2,-12050000,-77040000,1,X'925A51BC',NULL,X'0800C40BF41BA23CC1C0B2CA82703D2FBCC0368AB668D0BBB8C0D01DBA4F5867B6C0608B2AB0D828B5C0C871F829CEBAB4C07871E76A85E7B3C030B4F864CF82B2C0401E4938FAEAB0C020B6FD50DB46AEC0602812C34430ACC080FA02E8A391ABC000B43E608C71A9C08021B718726CA5C0408888E42213A2C0000557369B649EC0C0F8F756097198C0805C9000CFD592C0800C2B67075D89C00040F5D3E06183C0803B07DC8B5E80C000D766C902367AC0009AC7CEE5FD75C0001AC4686E9671C000108EFAF4286AC0002C254F7F5661C000F46E1A7EF550C000A033BFFBFC2EC00000EDA81B3D3D4000A017EBE9B94D400020527EF9E0564000047FF6B4D65D40006EEE30F15062400088A851C2706640000C02AC66DB6940007061A82BA16C40004ED9D5C2886F4000F7A9D80D167140002E6D4999D07240005447A9B9717440005707A9BDD175400065CC285351774000873442387A7940009866BB32767B40005DF69246E47D4000B61FBE803C8040000A964305618140801AA960E8F482408037D2541F5A844000C2F6EE4C108640802A5C116CD18840007F5797A0CE8B40407734C69A469040C0C3E0891BEE924040E0619BF64B964080E3500094039A40202CE773CE38A04020151E8D8360A3401038AE07C770A840F0CBEFB9DDC4AD407009283FAA96B140280DFED135E6B440F821C4CA0DB3B84008B701D81261BE40');
INSERT INTO "choices" VALUES(2,-16500000,-68150000,1,X'47CC16BC',NULL,X'0800097C66848AF5C0C0DCE8B56788ADBCC0AEEF4F1FDA3EB9C0787A86EF368DB6C05CC64F45A7BAB5C008B062482CBDB4C040CEE55FF977B3C0C0D1978AD511B2C0183C5A7E0F62B0C0A074C4F51C6AACC0608024609881ABC0A033D85D0815A8C060F3A681EE6BA4C080D8ECBB0B6FA1C0408363800C459CC040D9C4353BD795C08042FBD604DF90C0004C1CBD2E6A86C080BCD873055B81C000820F038C5B7DC00004453F563377C000B6B87423B172C000F2C8AD57AD69C00054474E16545CC0000029BC97843CC000201223B148394000F8D004AF6B4A4000D486E870045440005047AAF4525B40009EBA04A5FA604000CEA0FEC41A64400004AAAB21996640003C15F52527694000CC1D6ECF286B4000AA2A7ADFEA6C400088F4CBE34A6E400052E5DAC5CC6F4000FCCA87E4967040000389F44AA57140008319BF54E7724000837A61155874400010D5040F917540008E5F308BEC76400044CE9615BE784000E1652175DE7A4000017FCCF3D17C40007D8B40A1947F4080DFC946A31881408092EEB1629F8240809B00DB213184400082246ABD08864000EF15558F008840C049676D07488A4040ACBD33E5388D408071B5D416C19040804308EA20CA9340A073F5BEBF9A974020A6FB7C92349C40702CFD572B83A14010804173FA1AA640D0AC7B3470D9AA4020A13FC9D9D6AF40605A9FC89E3CB340B0AEE0232630BA40');
INSERT INTO "choices" VALUES(3,1958544885,1332648508,1,NULL,X'48',X'0201C5FE44FDC5FE3AFD');
INSERT INTO "choices" VALUES(3,1381395435,1322847692,1,NULL,X'48',X'0201B1FE44FDB1FE3AFD');
INSERT INTO "choices" VALUES(3,1232186039,1110942377,1,NULL,X'48',X'020193FE44FD93FE3AFD');
INSERT INTO "choices" VALUES(4,51770000,19460000,1,NULL,X'48',X'020110279D3A');
INSERT INTO "choices" VALUES(4,-12050000,-77040000,1,NULL,X'48',X'020110279D3A');
INSERT INTO "choices" VALUES(4,-16500000,-68150000,1,NULL,X'48',X'020110279D3A');
INSERT INTO "choices" VALUES(5,45000000,-135000000,1,NULL,X'48',X'02006400E803');
INSERT INTO "choices" VALUES(5,45000000,-45000000,1,NULL,X'48',X'02006400E803');
INSERT INTO "choices" VALUES(5,45000000,45000000,1,NULL,X'48',X'02006400E803');
INSERT INTO "choices" VALUES(5,45000000,135000000,1,NULL,X'48',X'02006400E803');
INSERT INTO "choices" VALUES(5,-45000000,-135000000,1,NULL,X'48',X'02006400E803');
INSERT INTO "choices" VALUES(5,-45000000,-45000000,1,NULL,X'48',X'02006400E803');
INSERT INTO "choices" VALUES(5,-45000000,45000000,1,NULL,X'48',X'02006400E803');
INSERT INTO "choices" VALUES(5,-45000000,135000000,1,NULL,X'48',X'02006400E803');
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
INSERT INTO "methods" VALUES(1,'b81eea324f30ca84c2f0fda0c055650db0e71ae47936b1f90b0fcd9af22059f8','{"model":"hf:HuggingFaceTB/SmolLM2-135M-Instruct","question":{"prompt":"Where is {place}? Answer with only its latitude and longitude in degrees, each with its hemisphere''s letter.","labels":[],"position":true,"notation":"hemisphere","form":"completion","examples":[{"lat":58.4,"lon":26.7,"place":"Tartu, Estonia"},{"lat":-24.8,"lon":-65.4,"place":"Salta, Argentina"},{"lat":-38.1,"lon":144.4,"place":"Geelong, Australia"},{"lat":32.2,"lon":-110.9,"place":"Tucson, United States"}],"heading":"The coordinates of each place:"},"reading":1}','{"mode":"logprobs","question":{"prompt":"Where is {place}? Answer with only its latitude and longitude in degrees, each with its hemisphere''s letter.","labels":[],"position":true,"notation":"hemisphere","form":"completion","examples":[{"lat":58.4,"lon":26.7,"place":"Tartu, Estonia"},{"lat":-24.8,"lon":-65.4,"place":"Salta, Argentina"},{"lat":-38.1,"lon":144.4,"place":"Geelong, Australia"},{"lat":32.2,"lon":-110.9,"place":"Tucson, United States"}],"heading":"The coordinates of each place:"},"revision":"12fd25f77366fa6b3b4b768ec3050bf629380bac","dtype":"float32","device":"CPU","params":134515008,"details":{},"notes":[]}','2026-12-31T07:34:08Z','2026-12-31T07:34:40Z','{"blind-earth": "0.2.0", "torch": "2.13.0+cpu", "transformers": "5.27.1"}');
INSERT INTO "methods" VALUES(2,'caac2ec237308a56ec87d8e96de3df09b678d4c96f6042a8447bcb97331c0437','{"model":"hf:HuggingFaceTB/SmolLM2-135M-Instruct","question":{"prompt":"What is the elevation of the ground or the sea floor at this location, in metres? Below sea level it is negative. Answer with only the number. {coordinates}","labels":[],"range":[-11000.0,9000.0],"unit":"m","notation":"hemisphere","form":"completion","examples":[{"lat":47.3,"lon":103.8,"value":1524.0},{"lat":-31.6,"lon":-118.4,"value":-3574.0},{"lat":28.7,"lon":-44.2,"value":-3559.0},{"lat":-9.4,"lon":-56.7,"value":251.0},{"lat":-38.2,"lon":81.9,"value":-3572.0},{"lat":43.6,"lon":-101.3,"value":758.0},{"lat":-23.9,"lon":132.6,"value":635.0},{"lat":19.1,"lon":158.3,"value":-5363.0}],"heading":"The elevation of the ground or the sea floor at each location, in metres:"},"reading":1}','{"mode":"logprobs","question":{"prompt":"What is the elevation of the ground or the sea floor at this location, in metres? Below sea level it is negative. Answer with only the number. {coordinates}","labels":[],"range":[-11000.0,9000.0],"unit":"m","notation":"hemisphere","form":"completion","examples":[{"lat":47.3,"lon":103.8,"value":1524.0},{"lat":-31.6,"lon":-118.4,"value":-3574.0},{"lat":28.7,"lon":-44.2,"value":-3559.0},{"lat":-9.4,"lon":-56.7,"value":251.0},{"lat":-38.2,"lon":81.9,"value":-3572.0},{"lat":43.6,"lon":-101.3,"value":758.0},{"lat":-23.9,"lon":132.6,"value":635.0},{"lat":19.1,"lon":158.3,"value":-5363.0}],"heading":"The elevation of the ground or the sea floor at each location, in metres:"},"revision":"12fd25f77366fa6b3b4b768ec3050bf629380bac","dtype":"float32","device":"CPU","params":134515008,"details":{},"notes":[]}','2026-12-31T07:34:25Z','2026-12-31T07:34:52Z','{"blind-earth": "0.2.0", "torch": "2.13.0+cpu", "transformers": "5.27.1"}');
INSERT INTO "methods" VALUES(3,'6a4d9d0c1ee172ef8daaf8866b9afb921128172529142b5b06a1c24aec3972de','{"model":"compatible:stand-in","question":{"prompt":"Where is {place}? Answer with only its latitude and longitude in degrees, each with its hemisphere''s letter.","labels":[],"position":true,"notation":"hemisphere","examples":[{"lat":58.4,"lon":26.7,"place":"Tartu, Estonia"},{"lat":-24.8,"lon":-65.4,"place":"Salta, Argentina"},{"lat":-38.1,"lon":144.4,"place":"Geelong, Australia"},{"lat":32.2,"lon":-110.9,"place":"Tucson, United States"}],"heading":"The coordinates of each place:"},"endpoint":"http://127.0.0.1:38909/v1","reading":1}','{"mode":"sample","question":{"prompt":"Where is {place}? Answer with only its latitude and longitude in degrees, each with its hemisphere''s letter.","labels":[],"position":true,"notation":"hemisphere","form":"chat"},"request":{"max_tokens":48,"temperature":1,"top_p":1,"top_k":0,"min_p":0,"repetition_penalty":1,"repeat_penalty":1},"details":{"n":2,"input_per_sample":false,"measured":{"seconds":0.009,"input":40.0,"output":14.0,"most_input":40,"most_output":14,"cost":null},"varied_field":"user"},"notes":[]}','2026-12-31T07:34:26Z','2026-12-31T07:34:52Z','{"blind-earth": "0.2.0", "openai": "3.76.1"}');
INSERT INTO "methods" VALUES(4,'3fbbf799dd48efb42ab8ab6dc0207538cbddb48691137304e9922938ddaa0038','{"model":"compatible:stand-in","question":{"prompt":"What is the elevation of the ground or the sea floor at this location, in metres? Below sea level it is negative. Answer with only the number. {coordinates}","labels":[],"range":[-11000.0,9000.0],"unit":"m","notation":"hemisphere","examples":[{"lat":47.3,"lon":103.8,"value":1524.0},{"lat":-31.6,"lon":-118.4,"value":-3574.0},{"lat":28.7,"lon":-44.2,"value":-3559.0},{"lat":-9.4,"lon":-56.7,"value":251.0},{"lat":-38.2,"lon":81.9,"value":-3572.0},{"lat":43.6,"lon":-101.3,"value":758.0},{"lat":-23.9,"lon":132.6,"value":635.0},{"lat":19.1,"lon":158.3,"value":-5363.0}],"heading":"The elevation of the ground or the sea floor at each location, in metres:"},"endpoint":"http://127.0.0.1:38909/v1","reading":1}','{"mode":"sample","question":{"prompt":"What is the elevation of the ground or the sea floor at this location, in metres? Below sea level it is negative. Answer with only the number. {coordinates}","labels":[],"range":[-11000.0,9000.0],"unit":"m","notation":"hemisphere","form":"chat"},"request":{"max_tokens":48,"temperature":1,"top_p":1,"top_k":0,"min_p":0,"repetition_penalty":1,"repeat_penalty":1},"details":{"n":2,"input_per_sample":false,"measured":{"seconds":0.0035,"input":40.0,"output":8.0,"most_input":40,"most_output":8,"cost":null},"varied_field":"user"},"notes":[]}','2026-12-31T07:34:29Z','2026-12-31T07:34:53Z','{"blind-earth": "0.2.0", "openai": "3.76.1"}');
INSERT INTO "methods" VALUES(5,'7cef23a31541dbf2474ca5db123249b33b4506c7e593613f54c3296d10f6694a','{"model":"compatible:stand-in","question":{"prompt":"How many people live at {coordinates}?","labels":[],"range":[1.0,40000000.0],"unit":"people","log":true,"notation":"hemisphere"},"endpoint":"http://127.0.0.1:38909/v1","reading":1}','{"mode":"sample","question":{"prompt":"How many people live at {coordinates}?","labels":[],"range":[1.0,40000000.0],"unit":"people","log":true,"notation":"hemisphere","form":"chat"},"request":{"max_tokens":48,"temperature":1,"top_p":1,"top_k":0,"min_p":0,"repetition_penalty":1,"repeat_penalty":1},"details":{"n":2,"input_per_sample":false,"measured":{"seconds":0.0066,"input":40.0,"output":10.333333333333334,"most_input":40,"most_output":11,"cost":null},"varied_field":"user"},"notes":[]}','2026-12-31T07:34:54Z','2026-12-31T07:34:57Z','{"blind-earth": "0.2.0", "openai": "3.76.1"}');
CREATE TABLE replies (
        method INTEGER NOT NULL,
        lat INTEGER NOT NULL,
        lon INTEGER NOT NULL,
        replies TEXT NOT NULL
    );
INSERT INTO "replies" VALUES(1,1232186039,1110942377,'[{"text":"14.4\u00b0 S, 76.1\u00b0 W"}]');
INSERT INTO "replies" VALUES(1,1958544885,1332648508,'[{"text":"14.4\u00b0 S, 76.1\u00b0 W"}]');
INSERT INTO "replies" VALUES(1,1381395435,1322847692,'[{"text":"52.4\u00b0 N, 19.3\u00b0 W"}]');
INSERT INTO "replies" VALUES(3,1232186039,1110942377,'[{"text":"36.5\u00b0 S, 70\u00b0 W"},{"text":"36.5\u00b0 S, 71\u00b0 W"}]');
INSERT INTO "replies" VALUES(3,1958544885,1332648508,'[{"text":"31.5\u00b0 S, 70\u00b0 W"},{"text":"31.5\u00b0 S, 71\u00b0 W"}]');
INSERT INTO "replies" VALUES(3,1381395435,1322847692,'[{"text":"33.5\u00b0 S, 70\u00b0 W"},{"text":"33.5\u00b0 S, 71\u00b0 W"}]');
INSERT INTO "replies" VALUES(4,-16500000,-68150000,'[{"text":"1000.0 m"},{"text":"1500.5 m"}]');
INSERT INTO "replies" VALUES(4,-12050000,-77040000,'[{"text":"1000.0 m"},{"text":"1500.5 m"}]');
INSERT INTO "replies" VALUES(4,51770000,19460000,'[{"text":"1000.0 m"},{"text":"1500.5 m"}]');
INSERT INTO "replies" VALUES(5,-45000000,-45000000,'[{"text":"100 people"},{"text":"1000 people"}]');
INSERT INTO "replies" VALUES(5,45000000,-135000000,'[{"text":"100 people"},{"text":"1000 people"}]');
INSERT INTO "replies" VALUES(5,45000000,-45000000,'[{"text":"100 people"},{"text":"1000 people"}]');
INSERT INTO "replies" VALUES(5,-45000000,-135000000,'[{"text":"100 people"},{"text":"1000 people"}]');
INSERT INTO "replies" VALUES(5,45000000,45000000,'[{"text":"100 people"},{"text":"1000 people"}]');
INSERT INTO "replies" VALUES(5,-45000000,135000000,'[{"text":"100 people"},{"text":"1000 people"}]');
INSERT INTO "replies" VALUES(5,-45000000,45000000,'[{"text":"100 people"},{"text":"1000 people"}]');
INSERT INTO "replies" VALUES(5,45000000,135000000,'[{"text":"100 people"},{"text":"1000 people"}]');
CREATE TABLE runs (id INTEGER PRIMARY KEY, started TEXT NOT NULL, key TEXT);
INSERT INTO "runs" VALUES(1,'2026-12-31T07:34:29Z','080f277fbf644bd3b792928f29183601');
INSERT INTO "runs" VALUES(2,'2026-12-31T07:34:29Z','3190ccbc7be5427788f50fceb78c695a');
INSERT INTO "runs" VALUES(3,'2026-12-31T07:34:57Z','55fda5c1e285467f8a2512ecb6cbdc47');
CREATE TABLE servers (name TEXT PRIMARY KEY, address TEXT);
INSERT INTO "servers" VALUES('lab','http://127.0.0.1:38909/v1');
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
INSERT INTO "spending" VALUES(3,1,8,320,168,0.0,0,0.0,'compatible-stand-in-where-towns-c9c23d');
INSERT INTO "spending" VALUES(4,2,8,320,96,0.0,0,0.0,'compatible-stand-in-elevation-towns-5b52d1');
INSERT INTO "spending" VALUES(5,3,13,520,231,0.0,0,0.0,'compatible-stand-in-90deg-689e7e');
CREATE INDEX replies_by_point ON replies (method, lat, lon);
CREATE UNIQUE INDEX runs_by_key ON runs (key);
COMMIT;
