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
INSERT INTO "deferral_history" VALUES(1,1799411115631564,1,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(1,1799411116799887,2,NULL,2,1,'running','scheduler@host:20708',NULL,NULL);
INSERT INTO "deferral_history" VALUES(1,1799411116837106,3,1799497516799887,3,1,'deferred','scheduler@host:20708','_poke_until_done','sensor_timeout');
INSERT INTO "deferral_history" VALUES(2,1799411116866376,4,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(2,1799411116869025,5,NULL,2,1,'running','scheduler@host:20708',NULL,NULL);
INSERT INTO "deferral_history" VALUES(2,1799411117668866,6,1799497516869025,3,1,'deferred','scheduler@host:20708','_collect','execution_timeout');
INSERT INTO "deferral_history" VALUES(2,1799411118760565,7,NULL,4,1,'scheduled','triggerer@host:20710','_collect','event');
INSERT INTO "deferral_history" VALUES(2,1799411118762976,8,NULL,5,1,'running','scheduler@host:20708','_collect',NULL);
INSERT INTO "deferral_history" VALUES(2,1799411118915286,9,1799497516869025,6,1,'deferred','scheduler@host:20708','_collect','execution_timeout');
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
INSERT INTO "deferral_process" VALUES(88298606629370,1799411116792039,1799411119085678,60000000,32,0,'scheduler','host:20708','["deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.sql.cancellation.QueryHandle", "deferral.sql.engines.embedded.DuckDB", "deferral.sql.engines.embedded.SQLite", "deferral.sql.engines.embedded._Embedded", "deferral.sql.operator.SQLQueryOperator", "deferral.sql.sensor.SQLSensor", "deferral.sql.strategy.CancelStrategy", "deferral.sql.strategy.ResumableStrategy", "deferral.sql.trigger.QueryTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.FileTrigger", "deferral.triggers.HttpTrigger", "deferral.triggers.SignalTrigger", "deferral.triggers.TimeDeltaTrigger", "deferral.triggers.polling.PollingTrigger"]','[]','{"counters": [["heartbeats", {}, 4], ["transitions", {"state": "running"}, 3], ["transitions", {"state": "deferred"}, 3]], "histograms": {}}');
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
INSERT INTO "deferral_task" VALUES(1,1799411115631564,1799411116837106,1799411116799889,NULL,NULL,1799411116799887,1799411116799887,NULL,1799414716836149,1799497516799887,NULL,NULL,0,3,1,0,0,0,0,0,0,0,0,0,0,'deferred','sensor','deferral.sql.sensor.SQLSensor','default',NULL,NULL,NULL,NULL,NULL,NULL,'_poke_until_done','deferral.triggers.TimeDeltaTrigger',NULL,'sensor_timeout',NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success","is_sensor":true,"sensor_timeout":86400000000}','!gAAAAABrQNWr0_aQVYWoIiQNh1TxVgrbO1Ssk39a1MQjq1ZxKa9m35ecGY3jR1Fig_4-uidEVaTY30veORLhxMhO3H-bqYhG29BfBb4vMytYp2u58DwcEmoUTjhxpIoOc-jCJZJi2Mm3r5b8AD7X59mBEtn5Eo89sMHT4Y4ZiHpP5DN41steKoncJ9qOo8LRBMj3XkV_rW8knmZ2Y-1k7FuiMmPqHan2ksIMikuA4ihlgJJ1CJuZmTeo7yKwxYKOHsFFClqyeLwMlAf0vwmBVoqT6t4tvoKYSujYiVexcRF9tOmy8YjF4tk=','!gAAAAABrQNWsXecdAKYKcXR-mu1C8oGJO_8OVOq6-rqufoqdG4ak2ceptvzvLb-sr63UPbvUn_eKuCIArfPvTcVdrhoMMgkeIw==','!gAAAAABrQNWs36NAtPqdx2VX23iqjdbYOk7j-1Yc35u1xQ60Ds64EOWVvV-j3My9cIhwE60o_ICZ6Optp__G4hzMbiPSQRs8QmxgAn0q1QldW-0TLLhQp35v_bd_46ddl6nhr2_09RSKykAVtAy_nPPtYLOxYYi6pA==','!gAAAAABrQNWswhkbhk1Ka3aGPa0_R7Hv1Y8XiqYHhZ_HWQnDrno9YWGPCQf_JUpGub2eUiCAZDNW6-oDxQxX1lWqik8qh0bKf5ElwpxU1l1SNke-C9oT-shvhNYYXhcH8I1rBATyGgyC',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(2,1799411116866376,1799411118915286,1799411118762980,NULL,NULL,1799411116869025,1799411116869025,NULL,NULL,1799497516869025,1799497516869025,NULL,0,6,1,0,0,0,0,0,0,0,0,0,0,'deferred','query','deferral.sql.operator.SQLQueryOperator','default',NULL,NULL,NULL,'4	deferral.sql.trigger.QueryTrigger		',NULL,NULL,'_collect','deferral.sql.trigger.QueryTrigger',NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','!gAAAAABrQNWs740d60QRbGfyIfV1JIwt8yEQ80h9svWt1idfSbyk_I4ayTJY1JEyZt73AvXFA4oSzoKpt7NdDWCA2pue33SfPNNh4z5xxM9AV9CVxtcILh3lIIyod-PMDp-4Wr6RYvakyK9AFTdkJDg1AuPrvx65G_4wx2l4jfT4koeemygo10ndMCddnSu6LTxjPR6kPZlzgXe1N6Pe-1-O-SIeQ6VCPpEHwzPym-cEU5eVfaWBy4PHTyr9pkjdBEKFJVrNQidim2CrmdW-tDZ_7ED23Zo5aUQGJowAX-GM1i6lF5ihdGD4iZqncq63MgjMMMv4Cfsoacnkcu6A4KlDeXQQGm34pvqtb5D7OElo8dfV8dRRdAeFZ7b2qniuVeNXuRNBQz6j','!gAAAAABrQNWuSvHazDc3UyJPqQ5P7FMnj8GATpNeRTp-SM7tijv5uMa2QGgjSbxQPkMRiRxZ1gPtebvgughhKpuzACuAF6SYQ5rDDjqCFlEsaonPVUKpjYyM4sGHwh1ANOPx9Iz1-oZC85zbM_y5KHcW9UkJvrF018CoXq9qnH4UjTn8CWXb1bt4nXxm6AKT-7ELZjOVGV9Lld3Zb8k-2t2c2Oqo1ams6SIydBclMtpa8lIcTI1TrszEeNEEtVAp5O6z1DHh7Pz0',NULL,'!gAAAAABrQNWuGQ5OC88mtxZPTwcBqeYof9Kn-3z_apfGTwxzQOiKsG9gz-re6J4B3HJ5C8YsR57hNafXwOtDs5mcDoVJETTpSUW75IRqU2fucKT9DlZDC6wpbVx7rm-4wdU2HAfCiiIBwWC04CMhq2dI0WtNTeBMqCB8234lgqaHCApj_HU6UGvRrcW0vhkA_Axo9J9XsS7LJlItSZ9785ITwoIysp35c7dFN75OYo5MCZJq7g9-1x75OxmKD_lo2RR75qouOudXGsAT0gsHop19PKMMpWVmXWpyzQp_OVD3GefeNkWH4WQJup0k4H-8GHWoo_46LJ18tda5xH7nwE3_VPkkClck481tGKAJMlNqkogIBqsqep5zBJfwLAvbrP6oKrVpyikibZEDDX9zzMmRzP8GxFZMRw==','!gAAAAABrQNWuG_xgUJ_2_HSjBV81NYgQ0jSt8mWSqHMxba1dGnmF6d0UNqlXJeMvqP97XIzMO3ghfowNwJQdTgZTDOIbUlCd4XNcIC0pyD-YvTYLdU1S8MBnhLO0Lrarc-hGvoGihaiXN7EOygYCiYDIX-hc1l71i31QPFPCNjG9ISpsOCZGaz7jrc4ZmPUjkPGiNCtbIIeh',NULL,NULL,NULL,'{"query_id":"c1186243-311e-4c44-a32b-102bc3699c23"}');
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
