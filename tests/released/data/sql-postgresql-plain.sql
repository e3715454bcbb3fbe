SET client_encoding = 'UTF8';
SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.deferral_counter (
    name text NOT NULL COLLATE pg_catalog."C",
    value bigint NOT NULL
);
CREATE TABLE public.deferral_edge (
    task bigint NOT NULL,
    upstream bigint NOT NULL,
    seen text COLLATE pg_catalog."C"
);
CREATE TABLE public.deferral_history (
    task bigint NOT NULL,
    at bigint NOT NULL,
    batch bigint NOT NULL,
    deadline bigint,
    version integer NOT NULL,
    try_number integer NOT NULL,
    state text NOT NULL,
    actor text NOT NULL,
    next_method text,
    reason text
);
CREATE TABLE public.deferral_log (
    id bigint NOT NULL,
    task bigint NOT NULL,
    at bigint NOT NULL,
    try_number integer NOT NULL,
    line text NOT NULL
);
CREATE SEQUENCE public.deferral_log_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.deferral_log_id_seq OWNED BY public.deferral_log.id;
CREATE TABLE public.deferral_pool (
    name text NOT NULL COLLATE pg_catalog."C",
    size integer NOT NULL
);
CREATE TABLE public.deferral_process (
    id bigint NOT NULL,
    started_at bigint NOT NULL,
    heartbeat_at bigint NOT NULL,
    lease bigint NOT NULL,
    capacity integer NOT NULL,
    load integer NOT NULL,
    role text NOT NULL,
    name text NOT NULL,
    classes text NOT NULL,
    queues text NOT NULL,
    metrics text NOT NULL
);
CREATE TABLE public.deferral_progress (
    task bigint NOT NULL,
    batch bigint NOT NULL
);
CREATE TABLE public.deferral_run (
    name text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    ids text NOT NULL
);
CREATE TABLE public.deferral_signal (
    id bigint NOT NULL,
    task bigint NOT NULL,
    at bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    payload text
);
CREATE SEQUENCE public.deferral_signal_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.deferral_signal_id_seq OWNED BY public.deferral_signal.id;
CREATE TABLE public.deferral_subscriber (
    task bigint NOT NULL,
    principal text NOT NULL COLLATE pg_catalog."C",
    tab text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.deferral_task (
    id bigint NOT NULL,
    created_at bigint NOT NULL,
    ready_at bigint NOT NULL,
    epoch bigint NOT NULL,
    start_at bigint,
    holder bigint,
    start_date bigint,
    first_start_date bigint,
    end_date bigint,
    wake_at bigint,
    trigger_timeout bigint,
    expire_at bigint,
    timeout_at bigint,
    priority integer NOT NULL,
    version integer NOT NULL,
    try_number integer NOT NULL,
    retries_used integer DEFAULT 0 NOT NULL,
    kill_owed integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    cleanup_incomplete integer DEFAULT 0 NOT NULL,
    log_size integer DEFAULT 0 NOT NULL,
    dependents integer DEFAULT 0 NOT NULL,
    upstream_count integer DEFAULT 0 NOT NULL,
    upstream_left integer DEFAULT 0 NOT NULL,
    upstream_failed integer DEFAULT 0 NOT NULL,
    upstream_skipped integer DEFAULT 0 NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    task_id text NOT NULL COLLATE pg_catalog."C",
    operator text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    pool text COLLATE pg_catalog."C",
    key text COLLATE pg_catalog."C",
    run text COLLATE pg_catalog."C",
    lane text COLLATE pg_catalog."C",
    place text COLLATE pg_catalog."C",
    active_key text COLLATE pg_catalog."C",
    next_method text COLLATE pg_catalog."C",
    trigger text COLLATE pg_catalog."C",
    signal text COLLATE pg_catalog."C",
    trigger_timeout_reason text COLLATE pg_catalog."C",
    request text COLLATE pg_catalog."C",
    stop_reason text COLLATE pg_catalog."C",
    timeout_reason text COLLATE pg_catalog."C",
    settled text COLLATE pg_catalog."C",
    policy text NOT NULL,
    arguments text NOT NULL,
    next_kwargs text,
    event text,
    attributes text,
    trigger_arguments text,
    result text,
    error text,
    progress text,
    notes text,
    CONSTRAINT deferral_task_final_when_ended CHECK (((end_date IS NOT NULL) = (state = ANY (ARRAY['success'::text, 'skipped'::text, 'failed'::text, 'timed_out'::text, 'aborted'::text, 'upstream_failed'::text]))))
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_limit='2000', vacuum_index_cleanup='on', vacuum_truncate=off);
CREATE SEQUENCE public.deferral_task_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.deferral_task_id_seq OWNED BY public.deferral_task.id;
CREATE TABLE public.deferral_version (
    version_num character varying(32) NOT NULL
);
ALTER TABLE ONLY public.deferral_log ALTER COLUMN id SET DEFAULT nextval('public.deferral_log_id_seq'::regclass);
ALTER TABLE ONLY public.deferral_signal ALTER COLUMN id SET DEFAULT nextval('public.deferral_signal_id_seq'::regclass);
ALTER TABLE ONLY public.deferral_task ALTER COLUMN id SET DEFAULT nextval('public.deferral_task_id_seq'::regclass);
INSERT INTO public.deferral_counter VALUES ('task', 0);
INSERT INTO public.deferral_counter VALUES ('batch', 0);
INSERT INTO public.deferral_counter VALUES ('pruned', 0);
INSERT INTO public.deferral_history VALUES (1, 1799411119316542, 1133, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (1, 1799411120792772, 1135, NULL, 2, 1, 'running', 'scheduler@host:20924', NULL, NULL);
INSERT INTO public.deferral_history VALUES (1, 1799411120823650, 1138, 1799497520792772, 3, 1, 'deferred', 'scheduler@host:20924', '_poke_until_done', 'sensor_timeout');
INSERT INTO public.deferral_history VALUES (2, 1799411120875703, 1139, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (2, 1799411120876837, 1140, NULL, 2, 1, 'running', 'scheduler@host:20924', NULL, NULL);
INSERT INTO public.deferral_history VALUES (2, 1799411121710154, 1146, 1799497520876837, 3, 1, 'deferred', 'scheduler@host:20924', '_collect', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (2, 1799411122276092, 1148, NULL, 4, 1, 'scheduled', 'triggerer@host:20926', '_collect', 'event');
INSERT INTO public.deferral_history VALUES (2, 1799411122280564, 1149, NULL, 5, 1, 'running', 'scheduler@host:20924', '_collect', NULL);
INSERT INTO public.deferral_history VALUES (2, 1799411122416318, 1154, 1799497520876837, 6, 1, 'deferred', 'scheduler@host:20924', '_collect', 'execution_timeout');
INSERT INTO public.deferral_process VALUES (3390930406866790, 1799411120783126, 1799411122548441, 60000000, 32, 0, 'scheduler', 'host:20924', '["deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.sql.cancellation.QueryHandle", "deferral.sql.engines.embedded.DuckDB", "deferral.sql.engines.embedded.SQLite", "deferral.sql.engines.embedded._Embedded", "deferral.sql.operator.SQLQueryOperator", "deferral.sql.sensor.SQLSensor", "deferral.sql.strategy.CancelStrategy", "deferral.sql.strategy.ResumableStrategy", "deferral.sql.trigger.QueryTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.FileTrigger", "deferral.triggers.HttpTrigger", "deferral.triggers.SignalTrigger", "deferral.triggers.TimeDeltaTrigger", "deferral.triggers.polling.PollingTrigger"]', '[]', '{"counters": [["heartbeats", {}, 4], ["transitions", {"state": "running"}, 3], ["transitions", {"state": "deferred"}, 3]], "histograms": {}}');
INSERT INTO public.deferral_progress VALUES (2, 1154);
INSERT INTO public.deferral_task VALUES (1, 1799411119316542, 1799411120823650, 1799411120792774, NULL, NULL, 1799411120792772, 1799411120792772, NULL, 1799414720822730, 1799497520792772, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'sensor', 'deferral.sql.sensor.SQLSensor', 'default', NULL, NULL, NULL, NULL, NULL, NULL, '_poke_until_done', 'deferral.triggers.TimeDeltaTrigger', NULL, 'sensor_timeout', NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success","is_sensor":true,"sensor_timeout":86400000000}', '{"task_id":"sensor","conn_id":"orders","sql":"SELECT max(amount) FROM orders WHERE amount > :minimum","parameters":{"minimum":10},"poke_interval":3600,"timeout":86400}', '{"pokes":1}', '{"$":"datetime","v":[[2027,1,8,13,25,20,822730],0,0.0]}', '[{"parameters":"{\"minimum\":10}"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (2, 1799411120875703, 1799411122416318, 1799411122280568, NULL, NULL, 1799411120876837, 1799411120876837, NULL, NULL, 1799497520876837, 1799497520876837, NULL, 0, 6, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'query', 'deferral.sql.operator.SQLQueryOperator', 'default', NULL, NULL, NULL, '4	deferral.sql.trigger.QueryTrigger		', NULL, NULL, '_collect', 'deferral.sql.trigger.QueryTrigger', NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"query","conn_id":"snowflake","sql":["SELECT first","SELECT endless WHERE amount > :minimum"],"parameters":{"minimum":10},"max_rows":100,"autocommit":true,"deferrable":true,"poll_interval":3600,"execution_timeout":86400}', '{"index":1,"handle":{"tag":"deferral-389571249dc04e15a4a5676d110437ee","session":4,"query_id":"1870c758-2bbe-4e26-bf85-b8196ca57dd6"}}', NULL, '[{"poll_interval":"3600.0"},{},[],[["deferral.sql.cancellation.QueryHandle","{\"conn_id\":\"snowflake\",\"handle\":{\"tag\":\"deferral-389571249dc04e15a4a5676d110437ee\",\"session\":4,\"query_id\":\"1870c758-2bbe-4e26-bf85-b8196ca57dd6\"}}"]]]', '{"conn_id":"snowflake","query_id":"1870c758-2bbe-4e26-bf85-b8196ca57dd6","interval":3600.0}', NULL, NULL, NULL, '{"query_id":"1870c758-2bbe-4e26-bf85-b8196ca57dd6"}');
INSERT INTO public.deferral_version VALUES ('0001');
SELECT pg_catalog.setval('public.deferral_log_id_seq', 1, false);
SELECT pg_catalog.setval('public.deferral_signal_id_seq', 1, false);
SELECT pg_catalog.setval('public.deferral_task_id_seq', 2, true);
ALTER TABLE ONLY public.deferral_counter
    ADD CONSTRAINT deferral_counter_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.deferral_edge
    ADD CONSTRAINT deferral_edge_pkey PRIMARY KEY (task, upstream);
ALTER TABLE ONLY public.deferral_history
    ADD CONSTRAINT deferral_history_pkey PRIMARY KEY (task, version);
ALTER TABLE ONLY public.deferral_log
    ADD CONSTRAINT deferral_log_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.deferral_pool
    ADD CONSTRAINT deferral_pool_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.deferral_process
    ADD CONSTRAINT deferral_process_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.deferral_progress
    ADD CONSTRAINT deferral_progress_pkey PRIMARY KEY (task);
ALTER TABLE ONLY public.deferral_run
    ADD CONSTRAINT deferral_run_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.deferral_signal
    ADD CONSTRAINT deferral_signal_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.deferral_subscriber
    ADD CONSTRAINT deferral_subscriber_pkey PRIMARY KEY (task, principal, tab);
ALTER TABLE ONLY public.deferral_task
    ADD CONSTRAINT deferral_task_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.deferral_version
    ADD CONSTRAINT deferral_version_pkc PRIMARY KEY (version_num);
CREATE INDEX deferral_edge_upstream ON public.deferral_edge USING btree (upstream, seen);
CREATE INDEX deferral_history_batch ON public.deferral_history USING btree (batch);
CREATE INDEX deferral_log_task ON public.deferral_log USING btree (task, id);
CREATE INDEX deferral_progress_batch ON public.deferral_progress USING btree (batch);
CREATE INDEX deferral_signal_task ON public.deferral_signal USING btree (task, id);
CREATE INDEX deferral_subscriber_principal ON public.deferral_subscriber USING btree (principal, tab, task);
CREATE UNIQUE INDEX deferral_task_active_key ON public.deferral_task USING btree (active_key) WHERE (active_key IS NOT NULL);
CREATE INDEX deferral_task_expire_at ON public.deferral_task USING btree (expire_at) WHERE (expire_at IS NOT NULL);
CREATE INDEX deferral_task_holder ON public.deferral_task USING btree (holder) WHERE (holder IS NOT NULL);
CREATE INDEX deferral_task_lane ON public.deferral_task USING btree (lane, priority DESC, ready_at, id) WHERE (lane IS NOT NULL);
CREATE INDEX deferral_task_place ON public.deferral_task USING btree (place) WHERE (place IS NOT NULL);
CREATE INDEX deferral_task_run ON public.deferral_task USING btree (run, id) WHERE (run IS NOT NULL);
CREATE INDEX deferral_task_state ON public.deferral_task USING btree (state, id);
CREATE INDEX deferral_task_wake_at ON public.deferral_task USING btree (wake_at) WHERE (wake_at IS NOT NULL);
