PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN;
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, received REAL NOT NULL, state TEXT NOT NULL,
    session TEXT NOT NULL, repository TEXT NOT NULL, number INTEGER NOT NULL, clone_url TEXT NOT NULL,
    title TEXT NOT NULL, description TEXT NOT NULL, review TEXT NOT NULL DEFAULT ''
);
INSERT INTO "deliveries" VALUES ('reviewed', '3a6631e20e0061dbca2eaf321e02804c2482363383a007a88350a8a3379b945c', 1.7988981552531962395e+09, 'done', '945ac2778340abc5', 'acme/app', 7, '@GITHUB_URL@/acme/app/.git', 'Add mean', '', '');
COMMIT;
