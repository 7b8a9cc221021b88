/** What changes at every step is apart from what does not, so that a commit dirties few pages. */
const FORMAT_1 = `
  CREATE TABLE sessions (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    tenant TEXT,
    profile TEXT NOT NULL
  );
  CREATE INDEX sessions_by_tenant ON sessions (tenant) WHERE tenant IS NOT NULL;

  CREATE TABLE states (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    agent TEXT NOT NULL,
    version INTEGER NOT NULL,
    holder TEXT,
    lease_until INTEGER,
    due_at INTEGER,
    idle_since INTEGER,
    snapshot TEXT NOT NULL
  );
  CREATE INDEX states_held ON states (agent) WHERE holder IS NOT NULL;
  CREATE INDEX states_due ON states (agent, due_at) WHERE holder IS NULL AND due_at IS NOT NULL;
  CREATE INDEX states_idle ON states (agent, idle_since) WHERE idle_since IS NOT NULL;

  CREATE TABLE journal (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    last_id INTEGER NOT NULL,
    chunk BLOB NOT NULL,
    UNIQUE (session, last_id)
  );

  CREATE TABLE runs (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    agent TEXT NOT NULL,
    tenant TEXT,
    status TEXT NOT NULL,
    row TEXT NOT NULL
  );
  CREATE INDEX runs_by_session ON runs (session);
  CREATE INDEX runs_by_agent ON runs (agent);
  CREATE INDEX runs_by_status ON runs (status);
  CREATE INDEX runs_by_tenant ON runs (tenant) WHERE tenant IS NOT NULL;

  CREATE TABLE receipts (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    line TEXT NOT NULL,
    PRIMARY KEY (run, position)
  ) WITHOUT ROWID;

  CREATE TABLE requests (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    tenant TEXT,
    request TEXT NOT NULL,
    UNIQUE (run, id)
  );
  CREATE INDEX requests_by_tenant ON requests (tenant) WHERE tenant IS NOT NULL;

  CREATE TABLE feed (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    tenant TEXT,
    event TEXT NOT NULL
  );
  CREATE INDEX feed_by_session ON feed (session);
  CREATE INDEX feed_by_tenant ON feed (tenant) WHERE tenant IS NOT NULL;

  CREATE TABLE settings (agent TEXT PRIMARY KEY, settings TEXT NOT NULL) WITHOUT ROWID;

  CREATE TABLE budgets (
    agent TEXT NOT NULL,
    tenant TEXT NOT NULL,
    day TEXT NOT NULL,
    counter TEXT NOT NULL,
    used REAL NOT NULL,
    PRIMARY KEY (agent, tenant, day, counter)
  ) WITHOUT ROWID;
`;

/** It only adds to the schema, so a format 1 process that has the file open goes on, and its deletes cascade to them. */
const FORMAT_2 = `
  CREATE TABLE inbox (
    position INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (session, id)
  );
  CREATE INDEX inbox_by_session ON inbox (session);

  CREATE TABLE ready (
    position INTEGER PRIMARY KEY,
    session INTEGER NOT NULL UNIQUE REFERENCES sessions ON DELETE CASCADE,
    agent TEXT NOT NULL,
    tenant TEXT NOT NULL,
    is_new INTEGER NOT NULL
  );
  CREATE INDEX ready_by_tenant ON ready (agent, tenant, is_new);
  CREATE TABLE turns (position INTEGER PRIMARY KEY, agent TEXT NOT NULL, tenant TEXT NOT NULL, UNIQUE (agent, tenant));
  CREATE INDEX turns_by_agent ON turns (agent);

  CREATE TRIGGER leave_queue AFTER UPDATE OF due_at ON states BEGIN
    DELETE FROM ready WHERE session = new.session;
  END;
  CREATE TRIGGER await_turn AFTER INSERT ON ready BEGIN
    INSERT OR IGNORE INTO turns VALUES (NULL, new.agent, new.tenant);
  END;
  CREATE TRIGGER end_turn AFTER DELETE ON ready BEGIN
    DELETE FROM turns WHERE agent = old.agent AND tenant = old.tenant;
    INSERT INTO turns SELECT NULL, agent, tenant FROM ready WHERE agent = old.agent AND tenant = old.tenant LIMIT 1;
  END;

  CREATE TABLE request_counts (tenant TEXT PRIMARY KEY, open INTEGER NOT NULL) WITHOUT ROWID;
  INSERT INTO request_counts SELECT coalesce(tenant, ''), count(*) FROM requests GROUP BY 1;
  CREATE TRIGGER count_request AFTER INSERT ON requests BEGIN
    INSERT INTO request_counts VALUES (coalesce(new.tenant, ''), 1) ON CONFLICT DO UPDATE SET open = open + 1;
  END;
  CREATE TRIGGER discount_request AFTER DELETE ON requests BEGIN
    UPDATE request_counts SET open = open - 1 WHERE tenant = coalesce(old.tenant, '');
    DELETE FROM request_counts WHERE tenant = coalesce(old.tenant, '') AND open = 0;
  END;

  CREATE TABLE blobs (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key TEXT NOT NULL,
    bytes BLOB NOT NULL,
    UNIQUE (session, key)
  );

  CREATE TABLE tags (
    tag TEXT NOT NULL,
    position INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    PRIMARY KEY (tag, position)
  ) WITHOUT ROWID;
  CREATE INDEX tags_by_run ON tags (position);

  CREATE INDEX sessions_by_agent ON sessions (agent);
  CREATE INDEX sessions_by_tenant_agent ON sessions (tenant, agent) WHERE tenant IS NOT NULL;
  CREATE INDEX runs_by_agent_status ON runs (agent, status);
  CREATE INDEX runs_by_tenant_agent ON runs (tenant, agent) WHERE tenant IS NOT NULL;
  CREATE INDEX runs_by_tenant_status ON runs (tenant, status) WHERE tenant IS NOT NULL;
  CREATE INDEX runs_by_tenant_agent_status ON runs (tenant, agent, status) WHERE tenant IS NOT NULL;

  CREATE TABLE signals (position INTEGER PRIMARY KEY AUTOINCREMENT, bucket INTEGER NOT NULL UNIQUE);
  CREATE TABLE workers (id TEXT PRIMARY KEY, until INTEGER NOT NULL, document TEXT NOT NULL);
  CREATE TABLE probes (bytes BLOB NOT NULL);
`;

/** The one at index n takes a file from format n to the next. An empty file is at format 0. */
export const MIGRATIONS = [FORMAT_1, FORMAT_2];
