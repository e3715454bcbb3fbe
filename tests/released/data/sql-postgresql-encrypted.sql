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
INSERT INTO public.deferral_history VALUES (1, 1799411122957857, 1164, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (1, 1799411124793078, 1166, NULL, 2, 1, 'running', 'scheduler@host:21129', NULL, NULL);
INSERT INTO public.deferral_history VALUES (1, 1799411124850530, 1169, 1799497524793078, 3, 1, 'deferred', 'scheduler@host:21129', '_poke_until_done', 'sensor_timeout');
INSERT INTO public.deferral_history VALUES (2, 1799411124861321, 1170, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (2, 1799411124863584, 1171, NULL, 2, 1, 'running', 'scheduler@host:21129', NULL, NULL);
INSERT INTO public.deferral_history VALUES (2, 1799411125469171, 1177, 1799497524863584, 3, 1, 'deferred', 'scheduler@host:21129', '_collect', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (2, 1799411126092664, 1179, NULL, 4, 1, 'scheduled', 'triggerer@host:21131', '_collect', 'event');
INSERT INTO public.deferral_history VALUES (2, 1799411126096107, 1180, NULL, 5, 1, 'running', 'scheduler@host:21129', '_collect', NULL);
INSERT INTO public.deferral_history VALUES (2, 1799411126197498, 1185, 1799497524863584, 6, 1, 'deferred', 'scheduler@host:21129', '_collect', 'execution_timeout');
INSERT INTO public.deferral_process VALUES (2656604989087515, 1799411124780668, 1799411126339242, 60000000, 32, 0, 'scheduler', 'host:21129', '["deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.sql.cancellation.QueryHandle", "deferral.sql.engines.embedded.DuckDB", "deferral.sql.engines.embedded.SQLite", "deferral.sql.engines.embedded._Embedded", "deferral.sql.operator.SQLQueryOperator", "deferral.sql.sensor.SQLSensor", "deferral.sql.strategy.CancelStrategy", "deferral.sql.strategy.ResumableStrategy", "deferral.sql.trigger.QueryTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.FileTrigger", "deferral.triggers.HttpTrigger", "deferral.triggers.SignalTrigger", "deferral.triggers.TimeDeltaTrigger", "deferral.triggers.polling.PollingTrigger"]', '[]', '{"counters": [["heartbeats", {}, 4], ["transitions", {"state": "running"}, 3], ["transitions", {"state": "deferred"}, 3]], "histograms": {}}');
INSERT INTO public.deferral_progress VALUES (2, 1185);
INSERT INTO public.deferral_task VALUES (1, 1799411122957857, 1799411124850530, 1799411124793080, NULL, NULL, 1799411124793078, 1799411124793078, NULL, 1799414724849684, 1799497524793078, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'sensor', 'deferral.sql.sensor.SQLSensor', 'default', NULL, NULL, NULL, NULL, NULL, NULL, '_poke_until_done', 'deferral.triggers.TimeDeltaTrigger', NULL, 'sensor_timeout', NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success","is_sensor":true,"sensor_timeout":86400000000}', '!gAAAAABrQNWyIWUXsl9rnp9xUIRNHscqL6bY2twoh29vWdyYR6vKN13KxQYSEC7i5YGbVp1cM-wFXifDfJ2CvCeMQQseOKWzHFkPhq_maCkPwcDSqNqtxSbLcCNRWP3HXBSgtqky4STj6tmeGhG2xAgwRSWqsIWpLoPAoGVm5pcMMlSC8p6rLgVzoZt5J9EnqVuQVi2MTAdLqeEfa4zqqmUly1wlyhtMcJAGAQrOz0FthO2-vswDu-726X6-fyfRogAZXIp3Ykn1t3jJqet34vPY7f1x3s681W4LnYVHmC_vR7BfeOiEQA8=', '!gAAAAABrQNW0SjmvhIVEvn82tEFCXNufYTrr7vgOQhwvcrN25mRumLDwzn71Uc9NNSKI-M1pOsRuxkTX_MTMadK3rWrch53KGw==', '!gAAAAABrQNW0imAyKzpAmeJ0TaH7Nw84aRRHInQGm9eKnWq-TLxOlp78UEdPigXpDjslQPWOBROVi8GFHnHWgkzQ44AXu5IhJwrvtqJW0PklQGxSuVelGDWsGq6urzw4w8O-8wrBwotH1jSsnEm7x6asgnuJuw107A==', '!gAAAAABrQNW0OooeAxTubPkK5c_j4oCdCaHwbPvONLd550U3wnUB07EgjSgYXGcYcIMibGz_PThRHko_TbDLGpCLDaHJa3heTBcEPDh_Tpl_c_CH93iu_KSaelTG_GKpEYB0-c_Xcnyq', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (2, 1799411124861321, 1799411126197498, 1799411126096111, NULL, NULL, 1799411124863584, 1799411124863584, NULL, NULL, 1799497524863584, 1799497524863584, NULL, 0, 6, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'query', 'deferral.sql.operator.SQLQueryOperator', 'default', NULL, NULL, NULL, '4	deferral.sql.trigger.QueryTrigger		', NULL, NULL, '_collect', 'deferral.sql.trigger.QueryTrigger', NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '!gAAAAABrQNW0oiral1sNMt6JKCJBp4GXYVOASHTnQD4YqqPufoLEeIFUtKwuN5tyxwGmOVgb0XeFdN0blbjJb0LeIJFbq2T1ykmmEYp-A6YB9N0_c_SBm7veDzU9zlq5-TVXXJW-aCD7WKIZrqFo3SQQXBXytiUUXBrVPuTkbglobFGX1ePrBnRh3e1O86ogu92vPztyruTHrC0wmxvCdeVWaQEXYr6VXc-41g6kATzxIcDVmkx72YDN213BbZ9JoUCEJuvnGOHDpQlllxOMcfJjNEPieTLKujddTotpgeLcBwa5bU1dRzKp5Fq_LgFMpIdLMDpHTd0c3XDdZQ_ujSC98WnNVM-LE6KGow1MCFk8acgc-XNfYM2DHsxoIJ9tWMyk4qdwTahK', '!gAAAAABrQNW2HDN6_uyo-BtWxEQniUrgScy4ZfVZ-OFxk-bcZoauMH28x5WuR-kFid5DPGVIuvSsvSboMmuJuVCgSIaQTkwoLHxz3nCw5-ghr0Pjd7fX9DqpjV-QaldsWBGBNLHMajjU1N_qt8EyO3GSJZeoVo-eVfmhPQyUxPiyNaWdemuH6Iwc-03nexhDWP379OTflV6YJWCZCTZRsQuBs97anIWUrrYVTbDUkclXs-ALG01OE8cs5fd0QNQbRKt9z9NpXbzq', NULL, '!gAAAAABrQNW2rswyFkbM0uYYDSCIJNlPBTKH9pUwtpOX8ozJdsFD5CGLz-u1JJGo9kFBv89xqNuW_9WXs7EMYWxs301nN7SIA27fFrSZZ7AHIwJtE2RVpzUAy9WFYf8zGIBq5_qzJ-mv33lChpziszfiAQg5a9bEdLe2ZhA43R8YP-FkjJxGtTzNENE0NRfVcHPP3jaWxCBWZxtHLglmN_TUBKVp2iTGJ5JehXcfTpKGIi3MOpxuJn2guqYkQK-UJXFaF46VZbn0HFx-srh62jSvqA1bcU_dJOwj9gfGyD3s1Y-Npsg0o1WYiCMHPo8PzSBHr8vN507-2U13ggNN4MTVgGrcn2vk4kNgd2dbxnU7MYggDibaG-oSMX8RIrU2jHothdpcl6P7nEcICdRnNWU-h58DxRoXbA==', '!gAAAAABrQNW2G-EQ9cmQcnyVGIcTMKkiTRcoLyEgkLGzlv2Unr2qngSdivxX2DQW9atudpZ3g68GF0mBHb1wJypEoqbowyDmUqgjAWy_fkuwnl-CS1WKKWx8mee1mpUWYWhksk4Pd_UBqEvf2CY1t4lDlFXz0epTFN0S5EUKSpwolo99FZpIlza-xCJjY2vgUAiWHRxllFAw', NULL, NULL, NULL, '{"query_id":"c274489d-7875-4d4c-b0b9-2626c7faa376"}');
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
