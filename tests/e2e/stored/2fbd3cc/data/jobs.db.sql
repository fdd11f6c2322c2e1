PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN;
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES (142);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES ('39c12ea5-b397-45c2-8d2d-eb1bf7e7509b', 'SUCCESS', 'agent_job', NULL, NULL, NULL, NULL, NULL, NULL, 'host-20360-a0099e', 1798898149000, 1798898151000, '1', NULL, NULL, NULL, 1, 'default', NULL, NULL, NULL, 1798898151000, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, 0, 0, 1798898151000, 'null', NULL, NULL, 0, 'agent', '429129e7-ab04-4057-9031-c5b5570c32b8', NULL, NULL, NULL, NULL, NULL);
INSERT INTO "workflow_status" VALUES ('dc3a4c23-9d9e-4d4f-90c1-fbe6907aaa50', 'SUCCESS', 'agent_job', NULL, NULL, NULL, NULL, NULL, NULL, 'host-20360-a0099e', 1798898150000, 1798898151000, '1', NULL, NULL, NULL, 1, 'default', NULL, NULL, NULL, 1798898151000, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, 0, 0, 1798898151000, 'null', NULL, NULL, 0, 'agent', 'f15b744f-7a93-41cc-ab6d-1e4c8d37ffe1', NULL, NULL, NULL, NULL, NULL);
INSERT INTO "workflow_status" VALUES ('fd2d441c-2cc1-465a-819f-312734d371ce', 'ENQUEUED', 'agent_job', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798898154000, 1798898154000, '1', NULL, NULL, NULL, 0, 'default', NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, 0, 0, NULL, 'null', NULL, NULL, 0, 'agent', '27c00f24-8299-4f5b-93ca-8cf05578d24b', NULL, NULL, NULL, NULL, NULL);
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
INSERT INTO "workflow_schedules" VALUES ('bb35ecfb-ddf6-40a8-b1b7-662110de59d8', 'local/leap-day', 'agent_schedule', NULL, '0 9 29 2 *', 'ACTIVE', '{"user":"local","name":"leap-day","queue":"default","request":{"prompt":"Leap","target":"","cwd":"@HOME@/project","settings":{}}}', NULL, 0, 'Europe/Paris', NULL, 'agent', NULL, NULL, NULL);
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES ('ca8a5697-b550-4998-88d2-787a017076fb', '1', 1798898150000, 1798898150000, 'agent');
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
INSERT INTO "queues" VALUES ('00C4AD206627C74CEA0FD649B889EEEE', 'default', NULL, 1, NULL, NULL, 1, 0, 0.1, 1798898150000, 1798898150928, 'agent', NULL, NULL, NULL, NULL);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES ('39c12ea5-b397-45c2-8d2d-eb1bf7e7509b', '{"namedArgs":{},"positionalArgs":["local","done",0]}', 1798898149000);
INSERT INTO "workflow_input" VALUES ('dc3a4c23-9d9e-4d4f-90c1-fbe6907aaa50', '{"namedArgs":{},"positionalArgs":["local","paused",0]}', 1798898150000);
INSERT INTO "workflow_input" VALUES ('fd2d441c-2cc1-465a-819f-312734d371ce', '{"namedArgs":{},"positionalArgs":["local","queued",0]}', 1798898154000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES ('39c12ea5-b397-45c2-8d2d-eb1bf7e7509b', 'null', NULL, 1798898151000);
INSERT INTO "workflow_output" VALUES ('dc3a4c23-9d9e-4d4f-90c1-fbe6907aaa50', 'null', NULL, 1798898151000);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE agent_format (
	version INTEGER NOT NULL, 
	PRIMARY KEY (version)
);
INSERT INTO "agent_format" VALUES (1);
CREATE TABLE agent_jobs (
	owner TEXT NOT NULL, 
	id TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	request JSON NOT NULL, 
	created DOUBLE NOT NULL, 
	status TEXT NOT NULL, 
	leg INTEGER NOT NULL, 
	attempts INTEGER NOT NULL, 
	token TEXT, 
	worker TEXT, 
	answers JSON, 
	outcome JSON, 
	PRIMARY KEY (owner, id)
);
INSERT INTO "agent_jobs" VALUES ('local', 'done', 'default', '{"prompt": "Say hello", "target": "", "cwd": "@HOME@/project", "settings": {}}', 1.79889814986548805236e+09, 'done', 0, 1, NULL, 'host-20360-a0099e', NULL, '{"text": "Hello.", "output": null, "error": "", "pending": [], "usage": {"input_tokens": 597, "output_tokens": 10, "cache_read_tokens": 0, "cache_write_tokens": 0, "reasoning_tokens": 0, "cost": null}, "pauses": {}}');
INSERT INTO "agent_jobs" VALUES ('local', 'paused', 'default', '{"prompt": "Write the changelog", "target": "", "cwd": "@HOME@/project", "settings": {}}', 1.79889815042452716822e+09, 'paused', 0, 1, NULL, 'host-20360-a0099e', NULL, '{"text": "", "output": null, "error": "", "pending": [{"call_id": "call00000", "tool": "write", "arguments": {"path": "changelog.txt", "content": "All new."}, "kind": "approval", "prompt": "Allow write changelog.txt (no rule covers it)?", "data": {"preview": "--- a/changelog.txt\n+++ b/changelog.txt\n@@ -0,0 +1 @@\n+All new.\n\\ No newline at end of file\n", "rules": ["write(*)"]}, "asked": ["write write changelog.txt"], "approved": []}], "usage": {"input_tokens": 600, "output_tokens": 10, "cache_read_tokens": 0, "cache_write_tokens": 0, "reasoning_tokens": 0, "cost": null}, "pauses": {"call00000": "6a5d9c7c4b5f8a5c"}}');
INSERT INTO "agent_jobs" VALUES ('local', 'queued', 'default', '{"prompt": "Count the cups", "target": "", "cwd": "@HOME@/project", "settings": {"model": "counting-model"}}', 1.7988981543905308247e+09, 'queued', 0, 0, NULL, NULL, NULL, NULL);
CREATE TABLE agent_entries (
	position INTEGER NOT NULL, 
	owner TEXT NOT NULL, 
	session TEXT NOT NULL, 
	id TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	PRIMARY KEY (position), 
	UNIQUE (owner, session, id)
);
INSERT INTO "agent_entries" VALUES (1, 'local', 'done', 'f9c7b153e424155b', '["f9c7b153e424155b", null, "message", {"role": "user", "text": "Say hello"}, 1798898151.1531801]');
INSERT INTO "agent_entries" VALUES (2, 'local', 'done', '2d62bccf6ba37cac', '["2d62bccf6ba37cac", "f9c7b153e424155b", "message", {"role": "assistant", "text": "Hello.", "model": "scripted", "usage": {"input_tokens": 597, "output_tokens": 10, "cache_read_tokens": 0, "cache_write_tokens": 0, "reasoning_tokens": 0, "cost": null}}, 1798898151.161078]');
INSERT INTO "agent_entries" VALUES (3, 'local', 'paused', 'fbeeb245e51793f9', '["fbeeb245e51793f9", null, "message", {"role": "user", "text": "Write the changelog"}, 1798898151.1887107]');
INSERT INTO "agent_entries" VALUES (4, 'local', 'paused', 'f5a37b9b2cb0f689', '["f5a37b9b2cb0f689", "fbeeb245e51793f9", "message", {"role": "assistant", "calls": [{"id": "call00000", "name": "write", "arguments": {"path": "changelog.txt", "content": "All new."}, "malformed": ""}], "model": "scripted", "usage": {"input_tokens": 600, "output_tokens": 10, "cache_read_tokens": 0, "cache_write_tokens": 0, "reasoning_tokens": 0, "cost": null}}, 1798898151.192104]');
INSERT INTO "agent_entries" VALUES (5, 'local', 'paused', '423e229ee04622a2', '["423e229ee04622a2", "f5a37b9b2cb0f689", "file_seen", {"path": "@HOME@/project/changelog.txt", "stamp": "absent", "encoding": "", "whole": false}, 1798898151.1969662]');
INSERT INTO "agent_entries" VALUES (6, 'local', 'paused', '6a5d9c7c4b5f8a5c', '["6a5d9c7c4b5f8a5c", "423e229ee04622a2", "pause", {"call_id": "call00000", "tool": "write", "arguments": {"path": "changelog.txt", "content": "All new."}, "kind": "approval", "prompt": "Allow write changelog.txt (no rule covers it)?", "data": {"preview": "--- a/changelog.txt\n+++ b/changelog.txt\n@@ -0,0 +1 @@\n+All new.\n\\ No newline at end of file\n", "rules": ["write(*)"]}, "asked": ["write write changelog.txt"], "approved": []}, 1798898151.1986606]');
INSERT INTO "agent_entries" VALUES (7, 'local', 'paused', 'd3ebde450a23223b', '["d3ebde450a23223b", "6a5d9c7c4b5f8a5c", "spent", {"steps": 1, "tool_calls": 0, "usage": {"input_tokens": 600, "output_tokens": 10, "cache_read_tokens": 0, "cache_write_tokens": 0, "reasoning_tokens": 0, "cost": null}}, 1798898151.1998608]');
CREATE TABLE agent_checkpoints (
	owner TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY (owner, thread, position)
);
CREATE TABLE agent_workers (
	id TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	expires DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
CREATE INDEX ix_agent_jobs_status ON agent_jobs (status);
CREATE INDEX agent_jobs_newest ON agent_jobs (owner, created);
COMMIT;
