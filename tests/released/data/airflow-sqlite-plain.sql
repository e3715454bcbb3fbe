BEGIN TRANSACTION;
CREATE TABLE deferral_counter (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "deferral_counter" VALUES('task',8);
INSERT INTO "deferral_counter" VALUES('batch',27);
INSERT INTO "deferral_counter" VALUES('pruned',0);
CREATE TABLE deferral_edge (
	task BIGINT NOT NULL, 
	upstream BIGINT NOT NULL, 
	seen TEXT, 
	PRIMARY KEY (task, upstream)
)
 WITHOUT ROWID

;
CREATE TABLE deferral_history (
	task BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	batch BIGINT NOT NULL, 
	deadline BIGINT, 
	version INTEGER NOT NULL, 
	try_number INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	next_method TEXT, 
	reason TEXT, 
	PRIMARY KEY (task, version)
)
 WITHOUT ROWID

;
INSERT INTO "deferral_history" VALUES(1,1799411062451445,1,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(1,1799411067054874,2,NULL,2,1,'running','scheduler@host:19312',NULL,NULL);
INSERT INTO "deferral_history" VALUES(1,1799411067236833,3,1799497467054874,3,1,'deferred','scheduler@host:19312','resume','execution_timeout');
INSERT INTO "deferral_history" VALUES(2,1799411067296397,4,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(2,1799411067306166,5,NULL,2,1,'running','scheduler@host:19312',NULL,NULL);
INSERT INTO "deferral_history" VALUES(2,1799411067334140,6,1799497467306166,3,1,'deferred','scheduler@host:19312','resume','execution_timeout');
INSERT INTO "deferral_history" VALUES(2,1799411067585235,25,NULL,4,1,'aborting','client@host:19186','__stop__','cancelled');
INSERT INTO "deferral_history" VALUES(3,1799411067362679,7,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(3,1799411067367699,8,NULL,2,1,'running','scheduler@host:19312',NULL,NULL);
INSERT INTO "deferral_history" VALUES(3,1799411067386457,9,1799497467367699,3,1,'deferred','scheduler@host:19312','resume','execution_timeout');
INSERT INTO "deferral_history" VALUES(3,1799411067611625,27,NULL,4,1,'scheduled','triggerer@host:19314','resume','event');
INSERT INTO "deferral_history" VALUES(4,1799411067400758,10,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(4,1799411067410089,11,NULL,2,1,'running','scheduler@host:19312',NULL,NULL);
INSERT INTO "deferral_history" VALUES(4,1799411067428074,12,1799497467410089,3,1,'deferred','scheduler@host:19312','resume','execution_timeout');
INSERT INTO "deferral_history" VALUES(4,1799411067596737,26,NULL,4,1,'scheduled','triggerer@host:19314','resume','event');
INSERT INTO "deferral_history" VALUES(5,1799411067452610,13,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(5,1799411067460202,14,NULL,2,1,'running','scheduler@host:19312',NULL,NULL);
INSERT INTO "deferral_history" VALUES(5,1799411067472567,15,1799497467460202,3,1,'deferred','scheduler@host:19312','collect_result','execution_timeout');
INSERT INTO "deferral_history" VALUES(6,1799411067480144,16,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(6,1799411067481676,17,NULL,2,1,'running','scheduler@host:19312',NULL,NULL);
INSERT INTO "deferral_history" VALUES(6,1799411067493903,18,NULL,3,1,'deferred','scheduler@host:19312','resume',NULL);
INSERT INTO "deferral_history" VALUES(7,1799411067498527,19,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(7,1799411067502210,20,NULL,2,1,'running','scheduler@host:19312',NULL,NULL);
INSERT INTO "deferral_history" VALUES(7,1799411067513045,21,NULL,3,1,'deferred','scheduler@host:19312','resume',NULL);
INSERT INTO "deferral_history" VALUES(8,1799411067531348,22,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(8,1799411067533775,23,NULL,2,1,'running','scheduler@host:19312',NULL,NULL);
INSERT INTO "deferral_history" VALUES(8,1799411067545807,24,1799497467533775,3,1,'deferred','scheduler@host:19312','poke_again','sensor_timeout');
CREATE TABLE deferral_log (
	id INTEGER NOT NULL, 
	task BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	try_number INTEGER NOT NULL, 
	line TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "deferral_log" VALUES(1,1,1799411067218882,1,'"INFO launched etl-job-1"');
INSERT INTO "deferral_log" VALUES(2,2,1799411067317204,1,'"INFO launched etl-pending_cancel-1"');
INSERT INTO "deferral_log" VALUES(3,3,1799411067379411,1,'"INFO launched etl-pending_event-1"');
INSERT INTO "deferral_log" VALUES(4,4,1799411067419687,1,'"INFO launched etl-pending_task_end-1"');
CREATE TABLE deferral_pool (
	name TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE deferral_process (
	id INTEGER NOT NULL, 
	started_at BIGINT NOT NULL, 
	heartbeat_at BIGINT NOT NULL, 
	lease BIGINT NOT NULL, 
	capacity INTEGER NOT NULL, 
	load INTEGER NOT NULL, 
	role TEXT NOT NULL, 
	name TEXT NOT NULL, 
	classes TEXT NOT NULL, 
	queues TEXT NOT NULL, 
	metrics TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "deferral_process" VALUES(3309404414593139,1799411067043484,1799411067061037,60000000,32,1,'scheduler','host:19312','["airflow.providers.standard.triggers.temporal.DateTimeTrigger", "airflow.providers.standard.triggers.temporal.TimeDeltaTrigger", "airflow.sdk.bases.decorator.DecoratedOperator", "airflow.sdk.bases.operator.BaseAsyncOperator", "airflow.sdk.bases.sensor.BaseSensorOperator", "airflow.sdk.definitions._internal.loop.LoopGateOperator", "airflow.triggers.base.BaseEventTrigger", "deferral.airflow.operator.AirflowOperator", "deferral.airflow.trigger.AirflowTrigger", "deferral.airflow.trigger.TriggerKill", "deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.TimeDeltaTrigger", "tests.released.airflow_operators.FileSensor", "tests.released.airflow_operators.Job", "tests.released.airflow_operators.JobTrigger", "tests.released.airflow_operators.NativeJob", "tests.released.airflow_operators.Timer"]','[]','{"counters": [["heartbeats", {}, 1], ["transitions", {"state": "running"}, 1]], "histograms": {}}');
CREATE TABLE deferral_progress (
	task INTEGER NOT NULL, 
	batch BIGINT NOT NULL, 
	PRIMARY KEY (task)
);
CREATE TABLE deferral_run (
	name TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	ids TEXT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE deferral_signal (
	id INTEGER NOT NULL, 
	task BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	payload TEXT, 
	PRIMARY KEY (id)
);
CREATE TABLE deferral_subscriber (
	task BIGINT NOT NULL, 
	principal TEXT NOT NULL, 
	tab TEXT NOT NULL, 
	PRIMARY KEY (task, principal, tab)
)
 WITHOUT ROWID

;
CREATE TABLE deferral_task (
	id INTEGER NOT NULL, 
	created_at BIGINT NOT NULL, 
	ready_at BIGINT NOT NULL, 
	epoch BIGINT NOT NULL, 
	start_at BIGINT, 
	holder BIGINT, 
	start_date BIGINT, 
	first_start_date BIGINT, 
	end_date BIGINT, 
	wake_at BIGINT, 
	trigger_timeout BIGINT, 
	expire_at BIGINT, 
	timeout_at BIGINT, 
	priority INTEGER NOT NULL, 
	version INTEGER NOT NULL, 
	try_number INTEGER NOT NULL, 
	retries_used INTEGER DEFAULT '0' NOT NULL, 
	kill_owed INTEGER DEFAULT '0' NOT NULL, 
	crashes INTEGER DEFAULT '0' NOT NULL, 
	cleanup_incomplete INTEGER DEFAULT '0' NOT NULL, 
	log_size INTEGER DEFAULT '0' NOT NULL, 
	dependents INTEGER DEFAULT '0' NOT NULL, 
	upstream_count INTEGER DEFAULT '0' NOT NULL, 
	upstream_left INTEGER DEFAULT '0' NOT NULL, 
	upstream_failed INTEGER DEFAULT '0' NOT NULL, 
	upstream_skipped INTEGER DEFAULT '0' NOT NULL, 
	state TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	operator TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	pool TEXT, 
	"key" TEXT, 
	run TEXT, 
	lane TEXT, 
	place TEXT, 
	active_key TEXT, 
	next_method TEXT, 
	"trigger" TEXT, 
	signal TEXT, 
	trigger_timeout_reason TEXT, 
	request TEXT, 
	stop_reason TEXT, 
	timeout_reason TEXT, 
	settled TEXT, 
	policy TEXT NOT NULL, 
	arguments TEXT NOT NULL, 
	next_kwargs TEXT, 
	event TEXT, 
	attributes TEXT, 
	trigger_arguments TEXT, 
	result TEXT, 
	error TEXT, 
	progress TEXT, 
	notes TEXT, 
	PRIMARY KEY (id), 
	CONSTRAINT deferral_task_final_when_ended CHECK ((end_date IS NOT NULL) = (state IN ('success', 'skipped', 'failed', 'timed_out', 'aborted', 'upstream_failed')))
);
INSERT INTO "deferral_task" VALUES(1,1799411062451445,1799411067236833,1799411067054878,NULL,NULL,1799411067054874,1799411067054874,NULL,NULL,1799497467054874,1799497467054874,NULL,0,3,1,0,0,0,0,39,0,0,0,0,0,'deferred','job','tests.released.airflow_operators.Job','default',NULL,NULL,NULL,'4	tests.released.airflow_operators.JobTrigger		',NULL,NULL,'resume','tests.released.airflow_operators.JobTrigger',NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"job","job_name":"{{ dag.dag_id }}-{{ task.task_id }}","formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"argument","uri":"argument","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}},"trigger_kwargs":{"path":"done.txt","interval":600},"execution_timeout":86400,"dag":{"dag_id":"etl"},"dag_run":{"run_id":"manual"}}','{"method":"execute_complete","kwargs":{"formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"kwargs","uri":"kwargs","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}}}}',NULL,'[{"_xcom_keys":"[\"job_url\"]","_xcom_0":"\"https://jobs.invalid/etl-job-1\"","provider.job_name":"\"etl-job\"","provider.trigger_kwargs":"{\"path\":\"done.txt\",\"interval\":600}","provider.job_id":"\"etl-job-1\""},{"provider.formatter":"cannot store it: function is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider.asset":"cannot store it: Asset is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider._cached_logger":"cannot store it: BoundLoggerLazyProxy is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses"},[],[["deferral.airflow.trigger.TriggerKill","{\"name\":\"tests.released.airflow_operators.JobTrigger\",\"arguments\":\"{\\\"kwargs\\\":{\\\"job_id\\\":\\\"etl-job-1\\\",\\\"path\\\":\\\"done.txt\\\",\\\"interval\\\":600,\\\"ends_task\\\":false},\\\"task\\\":{\\\"id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"fc0d5351-a421-5148-b777-3ce380eb9879\\\"},\\\"task_id\\\":\\\"job\\\",\\\"dag_id\\\":\\\"etl\\\",\\\"run_id\\\":\\\"manual\\\",\\\"try_number\\\":1,\\\"dag_version_id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"00000000-0000-0000-0000-000000000000\\\"}}}\"}"]]]','{"kwargs":{"job_id":"etl-job-1","path":"done.txt","interval":600,"ends_task":false},"task":{"id":{"$":"uuid","v":"fc0d5351-a421-5148-b777-3ce380eb9879"},"task_id":"job","dag_id":"etl","run_id":"manual","try_number":1,"dag_version_id":{"$":"uuid","v":"00000000-0000-0000-0000-000000000000"}}}',NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(2,1799411067296397,1799411067585235,1799411067306170,NULL,NULL,1799411067306166,1799411067306166,NULL,NULL,NULL,NULL,NULL,0,4,1,0,1,0,0,50,0,0,0,0,0,'aborting','pending_cancel','tests.released.airflow_operators.Job','default',NULL,NULL,NULL,'0	tests.released.airflow_operators.Job	default	',NULL,NULL,'__stop__',NULL,NULL,NULL,'cancelled','cancelled',NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"pending_cancel","job_name":"{{ dag.dag_id }}-{{ task.task_id }}","formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"argument","uri":"argument","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}},"trigger_kwargs":{"path":"done.txt","interval":600},"execution_timeout":86400,"dag":{"dag_id":"etl"},"dag_run":{"run_id":"manual"}}',NULL,NULL,'[{"_xcom_keys":"[\"job_url\"]","_xcom_0":"\"https://jobs.invalid/etl-pending_cancel-1\"","provider.job_name":"\"etl-pending_cancel\"","provider.trigger_kwargs":"{\"path\":\"done.txt\",\"interval\":600}","provider.job_id":"\"etl-pending_cancel-1\""},{"provider.formatter":"cannot store it: function is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider.asset":"cannot store it: Asset is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider._cached_logger":"cannot store it: BoundLoggerLazyProxy is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses"},[],[["deferral.airflow.trigger.TriggerKill","{\"name\":\"tests.released.airflow_operators.JobTrigger\",\"arguments\":\"{\\\"kwargs\\\":{\\\"job_id\\\":\\\"etl-pending_cancel-1\\\",\\\"path\\\":\\\"done.txt\\\",\\\"interval\\\":600,\\\"ends_task\\\":false},\\\"task\\\":{\\\"id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"5487dd5f-92d8-57f8-b2cb-c419fdcf57a0\\\"},\\\"task_id\\\":\\\"pending_cancel\\\",\\\"dag_id\\\":\\\"etl\\\",\\\"run_id\\\":\\\"manual\\\",\\\"try_number\\\":1,\\\"dag_version_id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"00000000-0000-0000-0000-000000000000\\\"}}}\"}"]]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(3,1799411067362679,1799411067610979,1799411067367703,NULL,NULL,1799411067367699,1799411067367699,NULL,NULL,NULL,NULL,NULL,0,4,1,0,0,0,0,49,0,0,0,0,0,'scheduled','pending_event','tests.released.airflow_operators.Job','default',NULL,NULL,NULL,'2	tests.released.airflow_operators.Job	default	',NULL,NULL,'resume',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"pending_event","job_name":"{{ dag.dag_id }}-{{ task.task_id }}","formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"argument","uri":"argument","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}},"trigger_kwargs":{"path":"pending","interval":0.05},"execution_timeout":86400,"dag":{"dag_id":"etl"},"dag_run":{"run_id":"manual"}}','{"method":"execute_complete","kwargs":{"formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"kwargs","uri":"kwargs","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}}}}','{"$":"dataclass","c":"deferral.airflow.trigger:Packed","v":{"payload":{"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"event","uri":"event","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}},"task_id":"pending_event"}}}','[{"_xcom_keys":"[\"job_url\"]","_xcom_0":"\"https://jobs.invalid/etl-pending_event-1\"","provider.job_name":"\"etl-pending_event\"","provider.trigger_kwargs":"{\"path\":\"pending\",\"interval\":0.05}","provider.job_id":"\"etl-pending_event-1\""},{"provider.formatter":"cannot store it: function is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider.asset":"cannot store it: Asset is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider._cached_logger":"cannot store it: BoundLoggerLazyProxy is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses"},[],[["deferral.airflow.trigger.TriggerKill","{\"name\":\"tests.released.airflow_operators.JobTrigger\",\"arguments\":\"{\\\"kwargs\\\":{\\\"job_id\\\":\\\"etl-pending_event-1\\\",\\\"path\\\":\\\"pending\\\",\\\"interval\\\":0.05,\\\"ends_task\\\":false},\\\"task\\\":{\\\"id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"b7b16a0c-f506-5bc4-9d32-28e3f545488a\\\"},\\\"task_id\\\":\\\"pending_event\\\",\\\"dag_id\\\":\\\"etl\\\",\\\"run_id\\\":\\\"manual\\\",\\\"try_number\\\":1,\\\"dag_version_id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"00000000-0000-0000-0000-000000000000\\\"}}}\"}"]]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(4,1799411067400758,1799411067590414,1799411067410093,NULL,NULL,1799411067410089,1799411067410089,NULL,NULL,NULL,NULL,NULL,0,4,1,0,0,0,0,52,0,0,0,0,0,'scheduled','pending_task_end','tests.released.airflow_operators.Job','default',NULL,NULL,NULL,'2	tests.released.airflow_operators.Job	default	',NULL,NULL,'resume',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"pending_task_end","job_name":"{{ dag.dag_id }}-{{ task.task_id }}","formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"argument","uri":"argument","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}},"trigger_kwargs":{"path":"pending","interval":0.05,"ends_task":true},"execution_timeout":86400,"dag":{"dag_id":"etl"},"dag_run":{"run_id":"manual"}}','{"method":"execute_complete","kwargs":{"formatter":{"$":"dataclass","c":"deferral.airflow.values:Reference","v":{"module":"tests.released.airflow_operators","path":"format_asset"}},"asset":{"$":"dataclass","c":"deferral.airflow.values:Serialized","v":{"data":{"__classname__":"airflow.sdk.definitions.asset.Asset","__version__":1,"__data__":{"name":"kwargs","uri":"kwargs","group":"asset","extra":{},"watchers":[],"access_control":{"__classname__":"airflow.sdk.definitions.asset.access_control.AssetAccessControl","__version__":0,"__data__":{"producer_teams":[],"consumer_teams":null,"allow_global":true}}}}}}}}','{"$":"dataclass","c":"deferral.airflow.trigger:TaskEnd","v":{"state":"success","result":"etl-pending_task_end-1"}}','[{"_xcom_keys":"[\"job_url\"]","_xcom_0":"\"https://jobs.invalid/etl-pending_task_end-1\"","provider.job_name":"\"etl-pending_task_end\"","provider.trigger_kwargs":"{\"path\":\"pending\",\"interval\":0.05,\"ends_task\":true}","provider.job_id":"\"etl-pending_task_end-1\""},{"provider.formatter":"cannot store it: function is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider.asset":"cannot store it: Asset is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses","provider._cached_logger":"cannot store it: BoundLoggerLazyProxy is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses"},[],[["deferral.airflow.trigger.TriggerKill","{\"name\":\"tests.released.airflow_operators.JobTrigger\",\"arguments\":\"{\\\"kwargs\\\":{\\\"job_id\\\":\\\"etl-pending_task_end-1\\\",\\\"path\\\":\\\"pending\\\",\\\"interval\\\":0.05,\\\"ends_task\\\":true},\\\"task\\\":{\\\"id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"43ec71f1-c110-55dc-863c-d804876fb8f8\\\"},\\\"task_id\\\":\\\"pending_task_end\\\",\\\"dag_id\\\":\\\"etl\\\",\\\"run_id\\\":\\\"manual\\\",\\\"try_number\\\":1,\\\"dag_version_id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"00000000-0000-0000-0000-000000000000\\\"}}}\"}"]]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(5,1799411067452610,1799411067472567,1799411067460206,NULL,NULL,1799411067460202,1799411067460202,NULL,NULL,1799497467460202,1799497467460202,NULL,0,3,1,0,0,0,0,0,0,0,0,0,0,'deferred','native','tests.released.airflow_operators.NativeJob','default',NULL,NULL,NULL,'4	tests.released.airflow_operators.JobTrigger		',NULL,NULL,'collect_result','tests.released.airflow_operators.JobTrigger',NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"native","execution_timeout":86400}',NULL,NULL,'[{},{},[],[["deferral.airflow.trigger.TriggerKill","{\"name\":\"tests.released.airflow_operators.JobTrigger\",\"arguments\":\"{\\\"kwargs\\\":{\\\"job_id\\\":\\\"native-1\\\",\\\"path\\\":\\\"done.txt\\\",\\\"interval\\\":600,\\\"ends_task\\\":false},\\\"task\\\":{\\\"id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"ddd84d64-029c-5eb3-af93-4e0158bda962\\\"},\\\"task_id\\\":\\\"native\\\",\\\"dag_id\\\":\\\"deferral\\\",\\\"run_id\\\":\\\"task_5\\\",\\\"try_number\\\":1,\\\"dag_version_id\\\":{\\\"$\\\":\\\"uuid\\\",\\\"v\\\":\\\"00000000-0000-0000-0000-000000000000\\\"}}}\"}"]]]','{"kwargs":{"job_id":"native-1","path":"done.txt","interval":600,"ends_task":false},"task":{"id":{"$":"uuid","v":"ddd84d64-029c-5eb3-af93-4e0158bda962"},"task_id":"native","dag_id":"deferral","run_id":"task_5","try_number":1,"dag_version_id":{"$":"uuid","v":"00000000-0000-0000-0000-000000000000"}}}',NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(6,1799411067480144,1799411067493903,1799411067481678,NULL,NULL,1799411067481676,1799411067481676,NULL,1799414667488000,NULL,NULL,NULL,0,3,1,0,0,0,0,0,0,0,0,0,0,'deferred','timer','tests.released.airflow_operators.Timer','default',NULL,NULL,NULL,NULL,NULL,NULL,'resume','deferral.triggers.DateTimeTrigger',NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"timer","end_from_trigger":false}','{"method":"execute_complete","kwargs":{}}','{"$":"pendulum_datetime","v":[[2027,1,8,13,24,27,488000],0,"UTC"]}','[{"_xcom_keys":"[]","provider.end_from_trigger":"false"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(7,1799411067498527,1799411067513045,1799411067502212,NULL,NULL,1799411067502210,1799411067502210,NULL,1799414667506969,NULL,NULL,NULL,0,3,1,0,0,0,0,0,0,0,0,0,0,'deferred','timer_task_end','tests.released.airflow_operators.Timer','default',NULL,NULL,NULL,NULL,NULL,NULL,'resume','deferral.triggers.DateTimeTrigger',NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"timer_task_end","end_from_trigger":true}','{"method":"execute_complete","kwargs":{}}','{"$":"dataclass","c":"deferral.airflow.trigger:TaskEnd","v":{"state":"success","result":null}}','[{"_xcom_keys":"[]","provider.end_from_trigger":"true"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(8,1799411067531348,1799411067545807,1799411067533777,NULL,NULL,1799411067533775,1799411067533775,NULL,1799414667544488,1799497467533775,NULL,NULL,0,3,1,0,0,0,0,0,0,0,0,0,0,'deferred','sensor','tests.released.airflow_operators.FileSensor','default',NULL,NULL,NULL,NULL,NULL,NULL,'poke_again','deferral.triggers.DateTimeTrigger',NULL,'sensor_timeout',NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success","is_sensor":true,"sensor_timeout":86400000000}','{"task_id":"sensor","path":"done.txt","mode":"reschedule","poke_interval":3600,"timeout":86400}',NULL,'{"$":"datetime","v":[[2027,1,8,13,24,27,544488],0,0.0]}','[{"_xcom_keys":"[]","provider.path":"\"done.txt\""},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
CREATE TABLE deferral_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT deferral_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "deferral_version" VALUES('0001');
CREATE UNIQUE INDEX deferral_task_active_key ON deferral_task (active_key) WHERE active_key IS NOT NULL;
CREATE INDEX deferral_task_expire_at ON deferral_task (expire_at) WHERE expire_at IS NOT NULL;
CREATE INDEX deferral_task_holder ON deferral_task (holder) WHERE holder IS NOT NULL;
CREATE INDEX deferral_task_lane ON deferral_task (lane, priority DESC, ready_at, id) WHERE lane IS NOT NULL;
CREATE INDEX deferral_task_place ON deferral_task (place) WHERE place IS NOT NULL;
CREATE INDEX deferral_task_run ON deferral_task (run, id) WHERE run IS NOT NULL;
CREATE INDEX deferral_task_state ON deferral_task (state, id);
CREATE INDEX deferral_task_wake_at ON deferral_task (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX deferral_history_batch ON deferral_history (batch);
CREATE INDEX deferral_progress_batch ON deferral_progress (batch);
CREATE INDEX deferral_edge_upstream ON deferral_edge (upstream, seen);
CREATE INDEX deferral_log_task ON deferral_log (task, id);
CREATE INDEX deferral_signal_task ON deferral_signal (task, id);
CREATE INDEX deferral_subscriber_principal ON deferral_subscriber (principal, tab, task);
COMMIT;
