BEGIN TRANSACTION;
CREATE TABLE deferral_counter (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "deferral_counter" VALUES('task',2);
INSERT INTO "deferral_counter" VALUES('batch',9);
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
INSERT INTO "deferral_history" VALUES(1,1799411111957839,1,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(1,1799411113499203,2,NULL,2,1,'running','scheduler@host:20551',NULL,NULL);
INSERT INTO "deferral_history" VALUES(1,1799411113574111,3,1799497513499203,3,1,'deferred','scheduler@host:20551','_poke_until_done','sensor_timeout');
INSERT INTO "deferral_history" VALUES(2,1799411114070582,4,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(2,1799411114072075,5,NULL,2,1,'running','scheduler@host:20551',NULL,NULL);
INSERT INTO "deferral_history" VALUES(2,1799411114752691,6,1799497514072075,3,1,'deferred','scheduler@host:20551','_collect','execution_timeout');
INSERT INTO "deferral_history" VALUES(2,1799411115350829,7,NULL,4,1,'scheduled','triggerer@host:20553','_collect','event');
INSERT INTO "deferral_history" VALUES(2,1799411115352866,8,NULL,5,1,'running','scheduler@host:20551','_collect',NULL);
INSERT INTO "deferral_history" VALUES(2,1799411115438533,9,1799497514072075,6,1,'deferred','scheduler@host:20551','_collect','execution_timeout');
CREATE TABLE deferral_log (
	id INTEGER NOT NULL, 
	task BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	try_number INTEGER NOT NULL, 
	line TEXT NOT NULL, 
	PRIMARY KEY (id)
);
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
INSERT INTO "deferral_process" VALUES(3505361356033890,1799411113490314,1799411115524253,60000000,32,0,'scheduler','host:20551','["deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.sql.cancellation.QueryHandle", "deferral.sql.engines.embedded.DuckDB", "deferral.sql.engines.embedded.SQLite", "deferral.sql.engines.embedded._Embedded", "deferral.sql.operator.SQLQueryOperator", "deferral.sql.sensor.SQLSensor", "deferral.sql.strategy.CancelStrategy", "deferral.sql.strategy.ResumableStrategy", "deferral.sql.trigger.QueryTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.FileTrigger", "deferral.triggers.HttpTrigger", "deferral.triggers.SignalTrigger", "deferral.triggers.TimeDeltaTrigger", "deferral.triggers.polling.PollingTrigger"]','[]','{"counters": [["heartbeats", {}, 4], ["transitions", {"state": "running"}, 3], ["transitions", {"state": "deferred"}, 3]], "histograms": {}}');
CREATE TABLE deferral_progress (
	task INTEGER NOT NULL, 
	batch BIGINT NOT NULL, 
	PRIMARY KEY (task)
);
INSERT INTO "deferral_progress" VALUES(2,9);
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
INSERT INTO "deferral_task" VALUES(1,1799411111957839,1799411113574111,1799411113499205,NULL,NULL,1799411113499203,1799411113499203,NULL,1799414713567432,1799497513499203,NULL,NULL,0,3,1,0,0,0,0,0,0,0,0,0,0,'deferred','sensor','deferral.sql.sensor.SQLSensor','default',NULL,NULL,NULL,NULL,NULL,NULL,'_poke_until_done','deferral.triggers.TimeDeltaTrigger',NULL,'sensor_timeout',NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success","is_sensor":true,"sensor_timeout":86400000000}','{"task_id":"sensor","conn_id":"orders","sql":"SELECT max(amount) FROM orders WHERE amount > :minimum","parameters":{"minimum":10},"poke_interval":3600,"timeout":86400}','{"pokes":1}','{"$":"datetime","v":[[2027,1,8,13,25,13,567432],0,0.0]}','[{"parameters":"{\"minimum\":10}"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(2,1799411114070582,1799411115438533,1799411115352870,NULL,NULL,1799411114072075,1799411114072075,NULL,NULL,1799497514072075,1799497514072075,NULL,0,6,1,0,0,0,0,0,0,0,0,0,0,'deferred','query','deferral.sql.operator.SQLQueryOperator','default',NULL,NULL,NULL,'4	deferral.sql.trigger.QueryTrigger		',NULL,NULL,'_collect','deferral.sql.trigger.QueryTrigger',NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"query","conn_id":"snowflake","sql":["SELECT first","SELECT endless WHERE amount > :minimum"],"parameters":{"minimum":10},"max_rows":100,"autocommit":true,"deferrable":true,"poll_interval":3600,"execution_timeout":86400}','{"index":1,"handle":{"tag":"deferral-f90e7fbbf24a4742881ef5eee28d529c","session":4,"query_id":"9cfd199b-4230-4f2b-9537-62cfac889aa3"}}',NULL,'[{"poll_interval":"3600.0"},{},[],[["deferral.sql.cancellation.QueryHandle","{\"conn_id\":\"snowflake\",\"handle\":{\"tag\":\"deferral-f90e7fbbf24a4742881ef5eee28d529c\",\"session\":4,\"query_id\":\"9cfd199b-4230-4f2b-9537-62cfac889aa3\"}}"]]]','{"conn_id":"snowflake","query_id":"9cfd199b-4230-4f2b-9537-62cfac889aa3","interval":3600.0}',NULL,NULL,NULL,'{"query_id":"9cfd199b-4230-4f2b-9537-62cfac889aa3"}');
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
