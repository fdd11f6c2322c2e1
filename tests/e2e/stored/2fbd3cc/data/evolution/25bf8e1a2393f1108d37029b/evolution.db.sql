PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN;
CREATE TABLE revisions (
        id TEXT PRIMARY KEY, skill TEXT NOT NULL, text TEXT NOT NULL, status TEXT NOT NULL, replaces TEXT NOT NULL,
        conversation TEXT NOT NULL, project TEXT NOT NULL, gates TEXT NOT NULL, created REAL NOT NULL
    );
INSERT INTO "revisions" VALUES ('7d4e110c39', 'cut-release', '---
name: cut-release
description: Cut a release. When asked to Cut a release.
---

## When to use

When asked to Cut a release.

## Steps

1. Run `pytest -q`.
2. Tag it with `git tag v1`.
', 'active', '', 'cdb736b10d451bd8', '@HOME@/project', '[["form", "passed", ""], ["commands", "passed", ""], ["secrets", "passed", ""], ["duplicates", "passed", ""]]', 1.79889814597025704382e+09);
INSERT INTO "revisions" VALUES ('c9ff1d1d86', 'brew-tea', '---
name: brew-tea
description: Brew tea. When asked to Brew tea.
---

## When to use

When asked to Brew tea.

## Steps

1. Boil the water.
2. Wait three minutes.
', 'pending_approval', '', 'cdb736b10d451bd8', '@HOME@/project', '[["form", "passed", ""], ["commands", "passed", ""], ["secrets", "passed", ""], ["duplicates", "passed", ""]]', 1.79889814597132825855e+09);
CREATE TABLE audit (
        time REAL NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL, subject TEXT NOT NULL, note TEXT NOT NULL
    );
INSERT INTO "audit" VALUES (1.79889814597033977508e+09, 'reviewer', 'proposed', 'cut-release 7d4e110c39', 'from conversation cdb736b10d451bd8');
INSERT INTO "audit" VALUES (1.79889814597042560582e+09, 'gates', 'pending_approval', 'cut-release 7d4e110c39', '');
INSERT INTO "audit" VALUES (1.79889814597135496137e+09, 'reviewer', 'proposed', 'brew-tea c9ff1d1d86', 'from conversation cdb736b10d451bd8');
INSERT INTO "audit" VALUES (1.79889814597138571737e+09, 'gates', 'pending_approval', 'brew-tea c9ff1d1d86', '');
INSERT INTO "audit" VALUES (1.79889814597149348259e+09, 'reviewer', 'reviewed', 'cdb736b10d451bd8', '2 proposed (308 tokens)');
INSERT INTO "audit" VALUES (1.79889814619942355151e+09, 'ada', 'approved', 'cut-release 7d4e110c39', 'Matches our checklist');
CREATE TABLE queue (
        id INTEGER PRIMARY KEY AUTOINCREMENT, conversation TEXT NOT NULL UNIQUE, project TEXT NOT NULL,
        transcript TEXT NOT NULL, failed INTEGER NOT NULL, attempts INTEGER NOT NULL DEFAULT 0,
        taken_until REAL NOT NULL DEFAULT 0
    );
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES ('queue', 1);
CREATE UNIQUE INDEX one_active ON revisions (skill) WHERE status = 'active';
COMMIT;
