PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN;
CREATE TABLE memories(
        id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, project TEXT NOT NULL,
        type TEXT NOT NULL, text TEXT NOT NULL, updated REAL NOT NULL
    );
INSERT INTO "memories" VALUES (1, 'local', '@HOME@/project', 'fact', 'Releases go out on Fridays.', 1.79889814846806073188e+09);
INSERT INTO "memories" VALUES (2, 'local', '', 'fact', 'I prefer short answers.', 1.79889814859518766404e+09);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES ('memories', 2);
CREATE VIRTUAL TABLE memory_terms USING fts5(terms, tokenize='porter ascii');
DELETE FROM "memory_terms_data";
INSERT INTO "memory_terms_data" VALUES (1, X'0209');
INSERT INTO "memory_terms_data" VALUES (10, X'000000000102020002010101020101');
INSERT INTO "memory_terms_data" VALUES (137438953473, X'0000002F07306672696461690102060102676F01020301026F6E01020502027574010204010672656C656173010202040B070707');
INSERT INTO "memory_terms_data" VALUES (274877906945, X'0000002A0730616E737765720202050101690202020106707265666572020203010573686F7274020204040B060B');
DELETE FROM "memory_terms_idx";
INSERT INTO "memory_terms_idx" VALUES (1, X'', 2);
INSERT INTO "memory_terms_idx" VALUES (2, X'', 2);
DELETE FROM "memory_terms_content";
INSERT INTO "memory_terms_content" VALUES (1, 'releases go out on fridays');
INSERT INTO "memory_terms_content" VALUES (2, 'i prefer short answers');
DELETE FROM "memory_terms_docsize";
INSERT INTO "memory_terms_docsize" VALUES (1, X'05');
INSERT INTO "memory_terms_docsize" VALUES (2, X'04');
DELETE FROM "memory_terms_config";
INSERT INTO "memory_terms_config" VALUES ('version', 4);
CREATE INDEX memories_by_owner ON memories(user, project, updated);
COMMIT;
