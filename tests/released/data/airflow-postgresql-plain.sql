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
INSERT INTO public.deferral_history VALUES (1, 1799411078682961, 726, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (1, 1799411086566986, 728, NULL, 2, 1, 'running', 'scheduler@host:19755', NULL, NULL);
INSERT INTO public.deferral_history VALUES (1, 1799411086996523, 735, 1799497486566986, 3, 1, 'deferred', 'scheduler@host:19755', 'resume', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (2, 1799411087044221, 737, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (2, 1799411087045528, 738, NULL, 2, 1, 'running', 'scheduler@host:19755', NULL, NULL);
INSERT INTO public.deferral_history VALUES (2, 1799411087068851, 741, 1799497487045528, 3, 1, 'deferred', 'scheduler@host:19755', 'resume', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (3, 1799411087082342, 743, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (3, 1799411087083368, 744, NULL, 2, 1, 'running', 'scheduler@host:19755', NULL, NULL);
INSERT INTO public.deferral_history VALUES (3, 1799411087112988, 747, 1799497487083368, 3, 1, 'deferred', 'scheduler@host:19755', 'resume', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (4, 1799411087119439, 749, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (4, 1799411087125893, 750, NULL, 2, 1, 'running', 'scheduler@host:19755', NULL, NULL);
INSERT INTO public.deferral_history VALUES (4, 1799411087144598, 753, 1799497487125893, 3, 1, 'deferred', 'scheduler@host:19755', 'resume', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (5, 1799411087174682, 755, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (5, 1799411087176296, 756, NULL, 2, 1, 'running', 'scheduler@host:19755', NULL, NULL);
INSERT INTO public.deferral_history VALUES (5, 1799411087192978, 758, 1799497487176296, 3, 1, 'deferred', 'scheduler@host:19755', 'collect_result', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (6, 1799411087199137, 760, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (6, 1799411087200160, 761, NULL, 2, 1, 'running', 'scheduler@host:19755', NULL, NULL);
INSERT INTO public.deferral_history VALUES (6, 1799411087211217, 762, NULL, 3, 1, 'deferred', 'scheduler@host:19755', 'resume', NULL);
INSERT INTO public.deferral_history VALUES (7, 1799411087214458, 763, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (7, 1799411087215272, 764, NULL, 2, 1, 'running', 'scheduler@host:19755', NULL, NULL);
INSERT INTO public.deferral_history VALUES (7, 1799411087230268, 765, NULL, 3, 1, 'deferred', 'scheduler@host:19755', 'resume', NULL);
INSERT INTO public.deferral_history VALUES (8, 1799411087232379, 766, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (8, 1799411087233710, 767, NULL, 2, 1, 'running', 'scheduler@host:19755', NULL, NULL);
INSERT INTO public.deferral_history VALUES (8, 1799411087253189, 768, 1799497487233710, 3, 1, 'deferred', 'scheduler@host:19755', 'poke_again', 'sensor_timeout');
INSERT INTO public.deferral_history VALUES (2, 1799411087313229, 769, NULL, 4, 1, 'aborting', 'client@host:19186', '__stop__', 'cancelled');
INSERT INTO public.deferral_history VALUES (3, 1799411087337195, 770, NULL, 4, 1, 'scheduled', 'triggerer@host:19757', 'resume', 'event');
INSERT INTO public.deferral_history VALUES (4, 1799411087356468, 771, NULL, 4, 1, 'scheduled', 'triggerer@host:19757', 'resume', 'event');
INSERT INTO public.deferral_log VALUES (1, 1, 1799411086985582, 1, '"INFO launched etl-job-1"');
INSERT INTO public.deferral_log VALUES (2, 2, 1799411087060336, 1, '"INFO launched etl-pending_cancel-1"');
INSERT INTO public.deferral_log VALUES (3, 3, 1799411087098552, 1, '"INFO launched etl-pending_event-1"');
INSERT INTO public.deferral_log VALUES (4, 4, 1799411087138578, 1, '"INFO launched etl-pending_task_end-1"');
INSERT INTO public.deferral_process VALUES (3269633145613836, 1799411086538689, 1799411086911910, 60000000, 32, 1, 'scheduler', 'host:19755', '["airflow.providers.standard.triggers.temporal.DateTimeTrigger", "airflow.providers.standard.triggers.temporal.TimeDeltaTrigger", "airflow.sdk.bases.decorator.DecoratedOperator", "airflow.sdk.bases.operator.BaseAsyncOperator", "airflow.sdk.bases.sensor.BaseSensorOperator", "airflow.sdk.definitions._internal.loop.LoopGateOperator", "airflow.triggers.base.BaseEventTrigger", "deferral.airflow.operator.AirflowOperator", "deferral.airflow.trigger.AirflowTrigger", "deferral.airflow.trigger.TriggerKill", "deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.TimeDeltaTrigger", "tests.released.airflow_operators.FileSensor", "tests.released.airflow_operators.Job", "tests.released.airflow_operators.JobTrigger", "tests.released.airflow_operators.NativeJob", "tests.released.airflow_operators.Timer"]', '[]', '{"counters": [["heartbeats", {}, 2], ["transitions", {"state": "running"}, 1]], "histograms": {}}');
INSERT INTO public.deferral_task VALUES (1, 1799411078682961, 1799411086996523, 1799411086566990, NULL, NULL, 1799411086566986, 1799411086566986, NULL, NULL, 1799497486566986, 1799497486566986, NULL, 0, 3, 1, 0, 0, 0, 0, 39, 0, 0, 0, 0, 0, 'deferred', 'job', 'tests.released.airflow_operators.Job', 'default', NULL, NULL, NULL, '4	tests.released.airflow_operators.JobTrigger		', NULL, NULL, 'resume', 'tests.released.airflow_operators.JobTrigger', NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"job","job_name":"{{ dag.dag_id }}-{{ task.task_id }}","formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"argument","uri":"argument","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}},"trigger_kwargs":{"path":"done.txt","interval":600},"execution_timeout":86400,"dag":{"dag_id":"etl"},"dag_run":{"run_id":"manual"}}', '{"method":"execute_complete","kwargs":{"formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"kwargs","uri":"kwargs","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}}}}', NULL, '[{"_xcom_keys":"[\"job_url\"]","_xcom_0":"\"https://jobs.invalid/etl-job-1\"","provider.job_name":"\"etl-job\"","provider.trigger_kwargs":"{\"path\":\"done.txt\",\"interval\":600}","provider.job_id":"\"etl-job-1\""},{"provider.formatter":"cannot store it: function is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider.asset":"cannot store it: Asset is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider._cached_logger":"cannot store it: BoundLoggerLazyProxy is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses"},[],[["deferral.airflow.trigger.TriggerKill","{\"name\":\"tests.released.airflow_operators.JobTrigger\",\"arguments\":\"{\\\"kwargs\\\":{\\\"job_id\\\":\\\"etl-job-1\\\",\\\"path\\\":\\\"done.txt\\\",\\\"interval\\\":600,\\\"ends_task\\\":false},\\\"task\\\":{\\\"id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"ea70ce7e-f5b9-5022-a446-7802939a175c\\\"},\\\"task_id\\\":\\\"job\\\",\\\"dag_id\\\":\\\"etl\\\",\\\"run_id\\\":\\\"manual\\\",\\\"try_number\\\":1,\\\"dag_version_id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"00000000-0000-0000-0000-000000000000\\\"}}}\"}"]]]', '{"kwargs":{"job_id":"etl-job-1","path":"done.txt","interval":600,"ends_task":false},"task":{"id":{"$":"uuid","v":"ea70ce7e-f5b9-5022-a446-7802939a175c"},"task_id":"job","dag_id":"etl","run_id":"manual","try_number":1,"dag_version_id":{"$":"uuid","v":"00000000-0000-0000-0000-000000000000"}}}', NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (2, 1799411087044221, 1799411087313229, 1799411087045532, NULL, NULL, 1799411087045528, 1799411087045528, NULL, NULL, NULL, NULL, NULL, 0, 4, 1, 0, 1, 0, 0, 50, 0, 0, 0, 0, 0, 'aborting', 'pending_cancel', 'tests.released.airflow_operators.Job', 'default', NULL, NULL, NULL, '0	tests.released.airflow_operators.Job	default	', NULL, NULL, '__stop__', NULL, NULL, NULL, 'cancelled', 'cancelled', NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"pending_cancel","job_name":"{{ dag.dag_id }}-{{ task.task_id }}","formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"argument","uri":"argument","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}},"trigger_kwargs":{"path":"done.txt","interval":600},"execution_timeout":86400,"dag":{"dag_id":"etl"},"dag_run":{"run_id":"manual"}}', NULL, NULL, '[{"_xcom_keys":"[\"job_url\"]","_xcom_0":"\"https://jobs.invalid/etl-pending_cancel-1\"","provider.job_name":"\"etl-pending_cancel\"","provider.trigger_kwargs":"{\"path\":\"done.txt\",\"interval\":600}","provider.job_id":"\"etl-pending_cancel-1\""},{"provider.formatter":"cannot store it: function is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider.asset":"cannot store it: Asset is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider._cached_logger":"cannot store it: BoundLoggerLazyProxy is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses"},[],[["deferral.airflow.trigger.TriggerKill","{\"name\":\"tests.released.airflow_operators.JobTrigger\",\"arguments\":\"{\\\"kwargs\\\":{\\\"job_id\\\":\\\"etl-pending_cancel-1\\\",\\\"path\\\":\\\"done.txt\\\",\\\"interval\\\":600,\\\"ends_task\\\":false},\\\"task\\\":{\\\"id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"d2458d41-f739-527e-b991-c57978ffbfe2\\\"},\\\"task_id\\\":\\\"pending_cancel\\\",\\\"dag_id\\\":\\\"etl\\\",\\\"run_id\\\":\\\"manual\\\",\\\"try_number\\\":1,\\\"dag_version_id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"00000000-0000-0000-0000-000000000000\\\"}}}\"}"]]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (3, 1799411087082342, 1799411087334912, 1799411087083372, NULL, NULL, 1799411087083368, 1799411087083368, NULL, NULL, NULL, NULL, NULL, 0, 4, 1, 0, 0, 0, 0, 49, 0, 0, 0, 0, 0, 'scheduled', 'pending_event', 'tests.released.airflow_operators.Job', 'default', NULL, NULL, NULL, '2	tests.released.airflow_operators.Job	default	', NULL, NULL, 'resume', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"pending_event","job_name":"{{ dag.dag_id }}-{{ task.task_id }}","formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"argument","uri":"argument","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}},"trigger_kwargs":{"path":"pending","interval":0.05},"execution_timeout":86400,"dag":{"dag_id":"etl"},"dag_run":{"run_id":"manual"}}', '{"method":"execute_complete","kwargs":{"formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"kwargs","uri":"kwargs","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}}}}', '{"$":"dataclass","c":"deferral.airflow.trigger:Packed","v":{"payload":{"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"event","uri":"event","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}},"task_id":"pending_event"}}}', '[{"_xcom_keys":"[\"job_url\"]","_xcom_0":"\"https://jobs.invalid/etl-pending_event-1\"","provider.job_name":"\"etl-pending_event\"","provider.trigger_kwargs":"{\"path\":\"pending\",\"interval\":0.05}","provider.job_id":"\"etl-pending_event-1\""},{"provider.formatter":"cannot store it: function is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider.asset":"cannot store it: Asset is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider._cached_logger":"cannot store it: BoundLoggerLazyProxy is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses"},[],[["deferral.airflow.trigger.TriggerKill","{\"name\":\"tests.released.airflow_operators.JobTrigger\",\"arguments\":\"{\\\"kwargs\\\":{\\\"job_id\\\":\\\"etl-pending_event-1\\\",\\\"path\\\":\\\"pending\\\",\\\"interval\\\":0.05,\\\"ends_task\\\":false},\\\"task\\\":{\\\"id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"7239c3d1-c733-51fe-a649-36354af86383\\\"},\\\"task_id\\\":\\\"pending_event\\\",\\\"dag_id\\\":\\\"etl\\\",\\\"run_id\\\":\\\"manual\\\",\\\"try_number\\\":1,\\\"dag_version_id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"00000000-0000-0000-0000-000000000000\\\"}}}\"}"]]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (4, 1799411087119439, 1799411087353888, 1799411087125897, NULL, NULL, 1799411087125893, 1799411087125893, NULL, NULL, NULL, NULL, NULL, 0, 4, 1, 0, 0, 0, 0, 52, 0, 0, 0, 0, 0, 'scheduled', 'pending_task_end', 'tests.released.airflow_operators.Job', 'default', NULL, NULL, NULL, '2	tests.released.airflow_operators.Job	default	', NULL, NULL, 'resume', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"pending_task_end","job_name":"{{ dag.dag_id }}-{{ task.task_id }}","formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"argument","uri":"argument","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}},"trigger_kwargs":{"path":"pending","interval":0.05,"ends_task":true},"execution_timeout":86400,"dag":{"dag_id":"etl"},"dag_run":{"run_id":"manual"}}', '{"method":"execute_complete","kwargs":{"formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"kwargs","uri":"kwargs","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}}}}', '{"$":"dataclass","c":"deferral.airflow.trigger:TaskEnd","v":{"state":"success","result":"etl-pending_task_end-1"}}', '[{"_xcom_keys":"[\"job_url\"]","_xcom_0":"\"https://jobs.invalid/etl-pending_task_end-1\"","provider.job_name":"\"etl-pending_task_end\"","provider.trigger_kwargs":"{\"path\":\"pending\",\"interval\":0.05,\"ends_task\":true}","provider.job_id":"\"etl-pending_task_end-1\""},{"provider.formatter":"cannot store it: function is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider.asset":"cannot store it: Asset is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider._cached_logger":"cannot store it: BoundLoggerLazyProxy is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses"},[],[["deferral.airflow.trigger.TriggerKill","{\"name\":\"tests.released.airflow_operators.JobTrigger\",\"arguments\":\"{\\\"kwargs\\\":{\\\"job_id\\\":\\\"etl-pending_task_end-1\\\",\\\"path\\\":\\\"pending\\\",\\\"interval\\\":0.05,\\\"ends_task\\\":true},\\\"task\\\":{\\\"id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"7a7ea1a6-2915-5bd1-b28d-3626b27325a1\\\"},\\\"task_id\\\":\\\"pending_task_end\\\",\\\"dag_id\\\":\\\"etl\\\",\\\"run_id\\\":\\\"manual\\\",\\\"try_number\\\":1,\\\"dag_version_id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"00000000-0000-0000-0000-000000000000\\\"}}}\"}"]]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (6, 1799411087199137, 1799411087211217, 1799411087200162, NULL, NULL, 1799411087200160, 1799411087200160, NULL, 1799414687208434, NULL, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'timer', 'tests.released.airflow_operators.Timer', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 'resume', 'deferral.triggers.DateTimeTrigger', NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"timer","end_from_trigger":false}', '{"method":"execute_complete","kwargs":{}}', '{"$":"pendulum_datetime","v":[[2027,1,8,13,24,47,208434],0,"UTC"]}', '[{"_xcom_keys":"[]","provider.end_from_trigger":"false"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (7, 1799411087214458, 1799411087230268, 1799411087215274, NULL, NULL, 1799411087215272, 1799411087215272, NULL, 1799414687225121, NULL, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'timer_task_end', 'tests.released.airflow_operators.Timer', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 'resume', 'deferral.triggers.DateTimeTrigger', NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"timer_task_end","end_from_trigger":true}', '{"method":"execute_complete","kwargs":{}}', '{"$":"dataclass","c":"deferral.airflow.trigger:TaskEnd","v":{"state":"success","result":null}}', '[{"_xcom_keys":"[]","provider.end_from_trigger":"true"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (8, 1799411087232379, 1799411087253189, 1799411087233712, NULL, NULL, 1799411087233710, 1799411087233710, NULL, 1799414687249911, 1799497487233710, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'sensor', 'tests.released.airflow_operators.FileSensor', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 'poke_again', 'deferral.triggers.DateTimeTrigger', NULL, 'sensor_timeout', NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success","is_sensor":true,"sensor_timeout":86400000000}', '{"task_id":"sensor","path":"done.txt","mode":"reschedule","poke_interval":3600,"timeout":86400}', NULL, '{"$":"datetime","v":[[2027,1,8,13,24,47,249911],0,0.0]}', '[{"_xcom_keys":"[]","provider.path":"\"done.txt\""},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (5, 1799411087174682, 1799411087192978, 1799411087176300, NULL, NULL, 1799411087176296, 1799411087176296, NULL, NULL, 1799497487176296, 1799497487176296, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'native', 'tests.released.airflow_operators.NativeJob', 'default', NULL, NULL, NULL, '4	tests.released.airflow_operators.JobTrigger		', NULL, NULL, 'collect_result', 'tests.released.airflow_operators.JobTrigger', NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"native","execution_timeout":86400}', NULL, NULL, '[{},{},[],[["deferral.airflow.trigger.TriggerKill","{\"name\":\"tests.released.airflow_operators.JobTrigger\",\"arguments\":\"{\\\"kwargs\\\":{\\\"job_id\\\":\\\"native-1\\\",\\\"path\\\":\\\"done.txt\\\",\\\"interval\\\":600,\\\"ends_task\\\":false},\\\"task\\\":{\\\"id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"fc61e2e1-c5b6-57a5-81c0-bcbc1e0b1219\\\"},\\\"task_id\\\":\\\"native\\\",\\\"dag_id\\\":\\\"deferral\\\",\\\"run_id\\\":\\\"task_5\\\",\\\"try_number\\\":1,\\\"dag_version_id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"00000000-0000-0000-0000-000000000000\\\"}}}\"}"]]]', '{"kwargs":{"job_id":"native-1","path":"done.txt","interval":600,"ends_task":false},"task":{"id":{"$":"uuid","v":"fc61e2e1-c5b6-57a5-81c0-bcbc1e0b1219"},"task_id":"native","dag_id":"deferral","run_id":"task_5","try_number":1,"dag_version_id":{"$":"uuid","v":"00000000-0000-0000-0000-000000000000"}}}', NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_version VALUES ('0001');
SELECT pg_catalog.setval('public.deferral_log_id_seq', 4, true);
SELECT pg_catalog.setval('public.deferral_signal_id_seq', 1, false);
SELECT pg_catalog.setval('public.deferral_task_id_seq', 8, true);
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
