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
INSERT INTO "deferral_history" VALUES(1,1799411067962135,1,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(1,1799411076970982,2,NULL,2,1,'running','scheduler@host:19449',NULL,NULL);
INSERT INTO "deferral_history" VALUES(1,1799411077226574,3,1799497476970982,3,1,'deferred','scheduler@host:19449','resume','execution_timeout');
INSERT INTO "deferral_history" VALUES(2,1799411077263063,4,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(2,1799411077282420,5,NULL,2,1,'running','scheduler@host:19449',NULL,NULL);
INSERT INTO "deferral_history" VALUES(2,1799411077322234,6,1799497477282420,3,1,'deferred','scheduler@host:19449','resume','execution_timeout');
INSERT INTO "deferral_history" VALUES(2,1799411077742526,25,NULL,4,1,'aborting','client@host:19186','__stop__','cancelled');
INSERT INTO "deferral_history" VALUES(3,1799411077353247,7,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(3,1799411077369926,8,NULL,2,1,'running','scheduler@host:19449',NULL,NULL);
INSERT INTO "deferral_history" VALUES(3,1799411077406235,9,1799497477369926,3,1,'deferred','scheduler@host:19449','resume','execution_timeout');
INSERT INTO "deferral_history" VALUES(3,1799411077786810,27,NULL,4,1,'scheduled','triggerer@host:19451','resume','event');
INSERT INTO "deferral_history" VALUES(4,1799411077424314,10,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(4,1799411077434394,11,NULL,2,1,'running','scheduler@host:19449',NULL,NULL);
INSERT INTO "deferral_history" VALUES(4,1799411077470370,12,1799497477434394,3,1,'deferred','scheduler@host:19449','resume','execution_timeout');
INSERT INTO "deferral_history" VALUES(4,1799411077750255,26,NULL,4,1,'scheduled','triggerer@host:19451','resume','event');
INSERT INTO "deferral_history" VALUES(5,1799411077503537,13,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(5,1799411077516729,14,NULL,2,1,'running','scheduler@host:19449',NULL,NULL);
INSERT INTO "deferral_history" VALUES(5,1799411077538142,15,1799497477516729,3,1,'deferred','scheduler@host:19449','collect_result','execution_timeout');
INSERT INTO "deferral_history" VALUES(6,1799411077556915,16,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(6,1799411077564126,17,NULL,2,1,'running','scheduler@host:19449',NULL,NULL);
INSERT INTO "deferral_history" VALUES(6,1799411077582438,18,NULL,3,1,'deferred','scheduler@host:19449','resume',NULL);
INSERT INTO "deferral_history" VALUES(7,1799411077595948,19,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(7,1799411077609640,20,NULL,2,1,'running','scheduler@host:19449',NULL,NULL);
INSERT INTO "deferral_history" VALUES(7,1799411077626985,21,NULL,3,1,'deferred','scheduler@host:19449','resume',NULL);
INSERT INTO "deferral_history" VALUES(8,1799411077636340,22,NULL,1,1,'scheduled','client@host:19186',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(8,1799411077653699,23,NULL,2,1,'running','scheduler@host:19449',NULL,NULL);
INSERT INTO "deferral_history" VALUES(8,1799411077669414,24,1799497477653699,3,1,'deferred','scheduler@host:19449','poke_again','sensor_timeout');
CREATE TABLE deferral_log (
	id INTEGER NOT NULL, 
	task BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	try_number INTEGER NOT NULL, 
	line TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "deferral_log" VALUES(1,1,1799411077201516,1,'"INFO launched etl-job-1"');
INSERT INTO "deferral_log" VALUES(2,2,1799411077301922,1,'"INFO launched etl-pending_cancel-1"');
INSERT INTO "deferral_log" VALUES(3,3,1799411077385462,1,'"INFO launched etl-pending_event-1"');
INSERT INTO "deferral_log" VALUES(4,4,1799411077453831,1,'"INFO launched etl-pending_task_end-1"');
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
INSERT INTO "deferral_process" VALUES(597549529865438,1799411076958118,1799411076985912,60000000,32,1,'scheduler','host:19449','["airflow.providers.standard.triggers.temporal.DateTimeTrigger", "airflow.providers.standard.triggers.temporal.TimeDeltaTrigger", "airflow.sdk.bases.decorator.DecoratedOperator", "airflow.sdk.bases.operator.BaseAsyncOperator", "airflow.sdk.bases.sensor.BaseSensorOperator", "airflow.sdk.definitions._internal.loop.LoopGateOperator", "airflow.triggers.base.BaseEventTrigger", "deferral.airflow.operator.AirflowOperator", "deferral.airflow.trigger.AirflowTrigger", "deferral.airflow.trigger.TriggerKill", "deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.TimeDeltaTrigger", "tests.released.airflow_operators.FileSensor", "tests.released.airflow_operators.Job", "tests.released.airflow_operators.JobTrigger", "tests.released.airflow_operators.NativeJob", "tests.released.airflow_operators.Timer"]','[]','{"counters": [["heartbeats", {}, 1], ["transitions", {"state": "running"}, 1]], "histograms": {}}');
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
INSERT INTO "deferral_task" VALUES(1,1799411067962135,1799411077226574,1799411076970986,NULL,NULL,1799411076970982,1799411076970982,NULL,NULL,1799497476970982,1799497476970982,NULL,0,3,1,0,0,0,0,39,0,0,0,0,0,'deferred','job','tests.released.airflow_operators.Job','default',NULL,NULL,NULL,'4	tests.released.airflow_operators.JobTrigger		',NULL,NULL,'resume','tests.released.airflow_operators.JobTrigger',NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}','!gAAAAABrQNV7zlUGFMVCs95dGB5yluk9sn4TxpqRmKV65tIent9xE3Afh5nNvxfz6wxrNPWhaUcR1lgN4UDmHbhIZ9E3m10-mP4TmPIOsvBD60Y9dEWbBWja2yJxXH41z926L7HlAPBNGLnUDRy13ns4krKirbPHWsx_bVWxtG7sAvmIX_LOXGU82hIRWPIBsSyBW1YL5MzarDPYjGgGryPWxxsFVQ9wlUMhqspd7Y6bzkKFzsDllH0V1y7W0YTAfrpdPJNhiUND2gQd8-aeKSO2E969NrVYjaw6aYyodBxIGoMIjSpg4UMY4tneAz5V7dkc41c0QWBotcRFudjrlgXlJ41y3SHuxSEYGb7_OOWJ6oOB0o6w6G_xuYgA3-D9Q-rg5IaO6517ytQKlYUHM7_bQPY1ErXD2--J4YbqfgmnDsh76Lh8RmgTSvi2CRQRVgA_OScNg7WXHql9zt13EN3EpVlx1ITmlv6iWdrgUhT-SPvF1b673apfCmjyPPXwmqenNZ4NnKldiru_N9pUxLxXajGfQjSQULgXtPnIRgc9wqVomqSkByf1v95_jBZPVJY-GXTz_8agXTT8ZS9zLUmPw1XWN4i3sUBaGQbpTY8Ef34PfBlPAUJT4KGOeOYxPIJky8bMNpJLT1w8ip18RPn_-NWGYJvtrp8K8NwklZdtXZCj61iXmlmL3tZCDL7G7rEpTNwdo9J9iMMSiQZ5zTw4kSuDn9AA5v0s9f9jsxqPTLnoSTJ80TU0s-vaiQkFu-ldTXaMFFMQ1EugGW05mGAPXxAtTV3vFEg_WCVtlP5x4_wESmBXMyQvFroYps7iI_oRsfGIu4GCQc01shpuROl1ryMuZB8BRvtCGZxInP5W3X40sWNA6PYuanLHgmJTa3ifPDUkT-xyFjGPP-A_OOiajH3DGiDWdp7uiVoppCb54lDp-gloHUzz0FXgogULApy_1-OfABBu8SNvj2LOmBOYBPLcAKJ5UF0TUlJqHhGnkWKjMq4lryUznOBfrpbedrILNirIpy4wwi7_omcAzdSF5Y7Eizh1yaMz-HAKj5NXOOVWHyg4xHeLFNCRMjRi3OPb0yoCczenm8bkHw7IqFVrQhZsdKLlww==','!gAAAAABrQNWF6e1Nj-gt4RdzvWkOwf4pLpqJkEFMvo5DpTsgLRXJ3rQtK23FPFn3WCPnp7IwKqFx7ikbvTYhbzubA-jsMGpeFixblYx0SkfOehoU6q5Xz2R_bSgmgo-D--yrOaEfKZvHFE2cuz4Lm2H3GGlwz5AB6f_PzYjgZ_EY_B1G7gBC1odZ6EfcgckUvUsEsQMrdCz_c5hwW_r_SXevkdjxqLcHTWmx5ZwO-BDBbPyqqU_vLso92pCXMgGa0ZFfbNIPxENG8-l0cYqMNRK8KdObj_6e_REMXe5cb4yiASjbdO0t3YNkYXFj8WA4weDvI8EACPc2dbJlVmPdF5pQoYWxo77whsvSh-CS-aRoZCwxtY8KJ5gpwpvQhMyuvkjphzMnv9LmKOeGL7LzBiii-4JW0WP0fpsmDPzNzwYlVVVsHDq9Zn4ZbPi5sXLlZsWSRP49yG90iBDkshiJ8OOK1mgHUl6qAXvL2I-uF8XDCHN0sTUqkNxgPvvtUN2GbT8j3ngteC6ZTdUPdLYpGrSytMrZLvzvVHdqmM6eDNPqTylXFVDob20ysWzminZFEJCqJD8HAiRE6bhQ56ZtbH8BZ-mw_nXI69imoL3N00PaVaLKuSvgBg6-avXFaDRwRJGk1lGeXU1eAbw0r8VQ8aLnQOeewjWl7qB7OyzYBtjWkdsPmBTeaWsihSF2D1afLXY6ka4GXTnRS4GcGYIIZT2rLe-La71WZhT3lxupTTCKwXKca4NdkJ9DW1McWZnG-W-QPe8wRVRS7Tpj0MQ-Nn2kvvTYAffBkxfyhOHe0Y8e7YfXGQmrvprNTTIjtHhTnQ-6Uy2fma3vu0fdPhDTmoTnp563qJCV8UqUOSzpuFrtTgOw2Up09xjwZbcGy06WqaXZWtJzTeLR',NULL,'!gAAAAABrQNWFC5srW_rX7J0W0JXWncP0dPNMYAVqkp6obDmw8zzitZuC-sG7OP5-78xQAuXfNpgpoqDxmUv7KvsimCZPX8y_b9Hff6FCBENEplAufiPe9QbeN5jj50f45XPYehwtyBJh3MTRrYJIuZjYmw0_VKrBWKFpckkJWKPamibUShKF6Y6RU_pTxAG6wVHR4Q4CUAZEtkjrA0MGnPiXPqzT0Yn6oxn9L_GQqVRJyGSqjgLMVQ3Vywynye85GczM7CG7jvs39n4napz-N7Rwoo9e8k1cTCZGpTau4X8RAjWI9NYbNdLl8m8MZp-2FW4ZHkT-2f5zVi23W2zCexRnN971faA1ISe49bUs9yiIz5NOaD3yWRvHzeTEN4pMPOpjkgjl8cbIRuTsFp-QHgb0XlNULOJnyndEY_jRtd6UGSqtcigIz0AtDFoMqAnvOwJhmfDXAZlJPPY2OoYaVw1sRNpRrW4Ns1RmNSvYozg9AgL4gOqEadQrUpsAWqgL2iUgNnT4dO36bOhj50LSn12nMAJ7BvcLiw6PficyTdJsvFEbr-URUI9kaqBlraWzyHwnCZ6Lw_NVqp_wzoDuqJQ-NVEG8J4D3gfZbMgJJO1ziYno_PjLvJYRDuP1jTvpbEJqavtwnxqrGoSp4bHDmvpEtmCRJ3RV9slgZ11BSCgbj5jqFbQ_CVNY9ACh1Y-rJBesLVpp5U0ThBRk8Jeg8fhRiAXR-enShNOYgzLj9qIBPmNgPFE73-ZipU05elbmDZkox74c62MR1nE4HPNEAaiCLQwTqd8FnGrQEoRWvPqm5-mpSIgdxrTP4G1UX2AhU6CyCXLOeABMrx8s5LGf6Qt2QS2hIk3xgbTL9pI6PIY2SqnuEW_ju2uSHKXRfT5JG2d58j1yZizMsAzlggFw9XbASGS6FV_SDEpl3Utv6wxn9kF6yX8W7Y7feXK_a7GuOl5VOwASD7hw2A5Ma2Aq2vSRvkXzn-d23bQ5OSD6Dtk_w3ENXSSmE-9Ztn7TF1ofU2qrpp3Ukbs2U-m3W4LBgIMLJOI8yXwQj24y8k7KzZhmvkxr2Gs1T3YR9nDmkrnyF_9-JlFqH1u3Mb-QHyw0IuP1WvMKmAn_MR4A7U1puhPiom2CSeztsJMcywCxhCedX-4xra3WwJk7zt40Hfw_sM0qXu4dj8I4fHRyqRD2fsf3zo6kQ_5OftJ0zyZQv71roYS5J3QVt-SO_XMYSJTh9Qi0iAoAIbU2dAo1xvyKGh1lJKF6v42JrthdIoZfMuR5T5egIHy9nnqMI1RPaoq3iXS8r4TcWTUVFGH9CfbtGL3wV65Bu2mXE65z4O0v-9PjVB61NHB9qkP7eNqfZ4YNGtHbhuWsEjXTfGOK0d40S_GUnPvQS-0iY6NLyCO2eArg-QsyAoSaiB0EuUzLVJxByL9G81js-VblnwyC_SdKsoRMfhmypfNqYAz0xl7I1NIGLGyXqF7COGMafdorG4PA0oS1TnxphZlyRhBir1ZBvwjJxaa0BifcUAQaxy5nq6Su-TZrKtZHA63_8WoM7SFH9evl5ggHPZ_cVrrUBWFmtZV_n1dScbO0ZcKVA_rPNB90GxK2mhO0Zs81XqaVa0A0zNl-qQrLuU5tngdhoy9kX5zKGhW-p_pd8vgGuqLAI943_t4vWZOvMf3PrwWPp9UCi2QPT92qZOKnphvIbpIER6k5EILx-9iRxvxfY8miie3JG_D0ry-qcadGE-Wx8dU_YFGq9JJY0W-4pjhBuTO1pBq9RF6NyRZg-dhDE5428ZTLs-J7He9Ep_PJ','!gAAAAABrQNWFo64bwWk4s1WEVrOHU2btbWnKn2GYE2JEKPGG362cC809vxy_VtXhErAz9D-iWDkY_EkJAjDqDuqn2xvQ6-uodEZufz-13_Rb77X1dteC7BGdBrOk--YOKGobTESpVQDkWGUYKPrYwFJXjDcCPaZWSj46sq1MPkplnonXONJ9m4VW8m3uZ9TTNkMu_wMY-Tk7W_IVI-v0zwFjV7EHbcyy_1XlfzkcrPMUxJt7kQmzgz0n7QNzqeI96nOuNFayfuFy7D8yUGxn3huy8ibmpoPUt_c-Z38tqS7UilbYL3HYkqZnxsRnYZav12wosKfdJuTr_pBgbEhCTKA8_ux-PVTd7mmtsrzXzRZKRu1lQ3omY7YuYdaxxjiRPh_2JL7XNV9ndf_zrQeBw_dzYL7Yju5c4jq8JdCJMAjZs9mvdy-jMgF1fxeFI3Py60BTWxgsNeZoO4tbmaGa6VNmhthMHRfbZg==',NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(2,1799411077263063,1799411077742526,1799411077282424,NULL,NULL,1799411077282420,1799411077282420,NULL,NULL,NULL,NULL,NULL,0,4,1,0,1,0,0,50,0,0,0,0,0,'aborting','pending_cancel','tests.released.airflow_operators.Job','default',NULL,NULL,NULL,'0	tests.released.airflow_operators.Job	default	',NULL,NULL,'__stop__',NULL,NULL,NULL,'cancelled','cancelled',NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}','!gAAAAABrQNWFcHtHY6VGjDAp1cMfUXDPZfTJiIQ__2jTe90aNHVPYwFFHLBS35_qcOII7vdC0G2_z-asnVAdNOJ20GnAWBgxjuXgnb9UkbnllLI-c-mMHJgVPcKEYcRYfaeo5-4R23rsnp3AYwcWb8PEaO9wMrRmXEtPEYuNQMIidHsNITj4_izPblUlxjgbYCfcULk6BfW9LWX47a8O2XEo_fajhadKVDUikFIA_2Mi9NmKYIUVV_K2YQdPhBTj-q4jE7NrwUovn2R1VhO8vR0J5DrqlX3huf8u-ADkD9PtBsUFYlD3nckvHLeSWuJUMQWjzdxKkhqlsTLnv9M9fseW8o6b28Trm1fitQlalATiRL9qQVgXf73sXa2boDFZJCIQlaua3-rdSrhzb-cJ9n3rRwMm6ekbwpLl4_b_Q4eIMUKLtPP4EKdj4L7SlFu0YWg7UYNWrTTxYgNPP3RiTj3NA-osyMgcj-PN1e_ERhVKzqR5AxHj6bqCAC5ztyoetCyFmUlwxBUoxSBEnHEZMt78wCeVMRly4mNfOpob5dDq8zkhxCTuAHkBjFUJmJ5yoCKz0OdAVvW2qKogY9vn1r9nAtM4WKEmcAx-Sg95T2gN5cfi1BVJAtl6ObdIVRZ7kwWlxIJAzrrAb3GtSlqr85xmFzR4bnTt2G84S_2wnp0DQGKl_TA8cEm1f52MFLS6OfNPR_bSekPZTp9TOIjYdUaBbt_A_NXvfbZcBXPaTmeUchKvxSNJR7XTcTyInlaY8CHW_c5jbaiObsPtRC1IxeNL0WMI7XgUHFdSdGwSYWEi-Um_Hc4oB6HTebpYjUlvvn8azpKm6_bJhiUYuJAb7ro4pjgkZbLXV6QCmyA5taB8p8jzLQ3pUzouHQL-IU21-NEndiytDFfkjnSKQ_Ut532oiKffe-z57d9vrZMJGydvlyYu_Bk4SUUHYt8Q6XyEHatUmfv6ZyITY1e9v6DH2SyR882UOHYTxqQ1S2PZEnMpLbeqvIpvpYENffVekcsY3GU9eOU4Ek61_e3Jc4f-5Bbg1GTOrwVDTYs6Q9vtABisAEgKzgIfHPIC6NXhnQsIxAvOQogVPRwS9xNU0n0vLPhBA4NqXb3gLw==',NULL,NULL,'!gAAAAABrQNWFIbVUjkjerEvlMqQNp-WGY1-YNGsgpwEfylSh3Dyvmk6siD0BY3III_ZcyX0bbUFulvRjDe1vOQXTqk4Hpss_L1ekrfDbbRDJYpBfiAjiVhONsesV8poVb5cNXHs9-Fyb-_znmk9lQXpMbfncp0rz85CxogpOXEK3UpMzVXXnxP1H0iB1H7zesf_LlNOAtzt2fwuk7ZbHAGr9ssJh6eGK2c97Tl270pj4dYCV_bEr34ynEKftjqUHVvQ5eHmSax3hBNb4ywPIsIO8hHvoKXG_kr0860iWAFG6MPA8oVyuW5RAPx4owFp9MV8VDwcRkrN2GWksR11x62ifBnJNuCvCQEDDG6p7cDLn1e7L38fR2ddx2KYkAJc5bAPLmpM4PwbFareQHM2v-nwJe-SsjNq-sYMIeVDiag0AHcWLgrVUumzq86F423a6vbrC3cokbtUjXlP1VD5fNjULwcb80u6Zj2hEye5iOBlT2Xus4ZmoFQa6hztKcsr4nJL23v85U_Yo0TMFBMylRSCeYCVKPMUS7Xqf6p1RGQdqpIbTQ7p26dRbd6KjPNWadegB3el4VsfLZ-ZrJdH-AGP1E1ADB4lqALqGn7ICNLUTmG-iY8-ieYc4n8KTCM2IB2gpbH7yas0wyEHUHDAKJYEK7hJEpZw-3Gn3JAqzY-lpj7QQj3psmenqn20FVCNnZTcVAiz20vZCIG885tUiLP6ang8DS-vD_rR9E45cLKtCEOC_KqpCPwnDWahg2A7T--fX1n3dN65j67-W16td_FQmzi_HPHY_iOQfq_L7u5P_awedSx9SuQRtYiM_ZNAGK6TO1z712kQPinSKLH2fmj_bAGmBhVBp-kmRnuv0pZ3vQ7zcQ1nht-Bdm9hqD9GTR_5Yql515eOi1IYAqRDOjye8FbOOH_xDzQuss4uIRfj76ZliBMdRti6-mfpzC1lONRZqK5TU4qwxxyN8dSKaUI5RqpAvOa2eCLWcz8FFBMfHW_kEhw9XDpI8EQmxp8ND92--4l5h6y9IQxYwtAyJkQVbFfjljO8axbuu9-6FDWf-Zb9s2c6MOlifA1rno2llIPJhrwVgj3TSAC3SsHDKZlIhqy2O0fbQ-c9h1rjuPHY7pb6m4zaDZtT9NUsgoE1uSYMIsmyxEsaVAv8lJrzQWbzywokZoVCLldgTiXWuM2or2c4A6oIagKezpTIU5pwH1Pg_6_l_XKsd3UizwclihVSFIioiORdEgf5KBklSiEu9yeXIUCPoGcz727LhQhwOdg_XwWXN3XeATc3YTIfC7CzqieNMhYXHh8DENRamEu7qJaX5TPWcfjdkoGMnUGW0oanL2ZhB_Z7o8U5CvDpRQUQSi31BCnGpad1fvxpI-WfavH3p0t-1ZTShSqemDeZtvtI-DQKYdIeD5kihOH636CeByZDS1or66koFpGXiwiJ4zmmaJcqX6yyPk6KmFiV9-28XpHICMXwGZtL65AsVv6oeefYfO2uaLYOdyC67TZhwdJ7_NxOaiI0IOaifx0x829jyHRyQvJBYerU7p71c0zMkz0Yku6nrT1AtaiwK-d3K-k-sv0S6bDtcOXWcre2DHuMLZIgOwUePjfmt7bKkaofMG-MBbMnAOYjabQPXiP4SL69fcTaQ_I8WsyXj99GD29s009P5EHsdCTt2y81kAvZ8H5M72PPEzWV0-6Xo8iN5nFJUgtbzmMZ_jBBVNfRf947iYpHuFGkx2j3qHpQkUIrANPQgyLX7dbf3fNKAqQySIV-XvkGdGOjQ6Aw0SRzpLfGP0W_piZX1mFogEugsHHahG1eSUjOD-f7og6eLP57na3qJFuwAL9RgTH4jK-pktwVHAtZ_lC0hksIrePTACFO8o0CFMCNFOQ==',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(3,1799411077353247,1799411077782572,1799411077369930,NULL,NULL,1799411077369926,1799411077369926,NULL,NULL,NULL,NULL,NULL,0,4,1,0,0,0,0,49,0,0,0,0,0,'scheduled','pending_event','tests.released.airflow_operators.Job','default',NULL,NULL,NULL,'2	tests.released.airflow_operators.Job	default	',NULL,NULL,'resume',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}','!gAAAAABrQNWFNvdWixbSvwdhhxDRdMfCbJAy0LbJXVy6yTdegARnVFYCW4MHiDw92F-s6h8ZFts_qGTc_MAnBsN1R-xVbQk7Z1WYAJVCZfnYdQiqMZ3RqzTHXS6HQQ1D1uvyw26BN7fAXeJu35vrdWLAbK-c8msCQVp4rCEx2Zn5Yjk5wqXZd1rpaodY-e1bJsPlc6NSHzK0tnh9eNZLwDShLBGaXlIrDO1l0NW9UE9eXQhJXlguWeGj_bxYUiXvC6Zaf7UJnB4sggFE8CjCNMMv5qzddcHk6sMlpwT676DuN8MsEoXyYfkq_QQj-KzOQv_jVgIsI0wbbCW5X2g2y7dGDAHrUoci0DCVISdUwbvH_GyvFGagbh_iOcfVgu4HVL7akR_LGn5OZWH9_TZfEv2-oPrh_Q8XW9TTw65l7llUQe9MyMNhtFu0Hpu0jK0pRFmHG1ASs6vada6ETPFqFHHIBLCr_chJ3WktMVqf5-XTwLh8IxmF2KMOqINPMfeVB_HgqMva4G-mLHIkIZv_-x-iJF1PoaojPwtbAReN09jRRugjK4bbOVF9gP9k7uu2KsOuYA56Jr42ZmlywovbxgavUw_kMjgO48uQpg5aUCOwuvk7dJ7Q3CzyJpUTbtv3OsOXH8JgFfMusWQB8Vro5D3cZG9GelcVyZeQX5xf1zazoBE3V7j0nhF7xLJHV17AJITziOpGjmsCHFRGxEOuKTrmJwITh2HlMHwJ0dC-vTO7D4euUpvcTcis55d5tU0qXfOrwjcbtGa6cT6P5Ss9qPWK1cfVgTqSuiJuVIyfkoOxCvszUTNcrs5wL8EvuuhUHlC7DUFpYsYbaWUfqv3jYfNI50n6_aFgZWxWffD81y-uytMqznLUgSCclspjwfb0Shl4ZR8jCF0yE5MJTOdE7LrGRsEwlE77oeUR7QZFq6uJfw17O4Onh2M3RefJXZ6yIfGw89873dueDs3oz2srllNV6oph7lNSg4p5YGXFTPHselbmcz1lLFlp_mk180sv009Dts0g5UWh__paUy7DQodoKNpU51X357fxlFgsCKc1oxNC1E4jUgacy2P8F_MM4iRLFRU9nspQs2yat2ySaNJaJyBQmJJmKw==','!gAAAAABrQNWFvmJXNZWfth6V7auTNe4CG2GlQ5xqFTkUY5EMi0fyLpm6fbMwJ3zHbE627R0f7_VDpT2SRui_O4paVorl5GqUslW8_j7HBOHot1XT6Yeh2a-qv8qkYdbSdd9IypjHlVHNxgT5ucMJqg8xgem5n5H3MYqtdEoRG_Q19YwN6D9imdVqZA48s-P9MtcU-r_yD7Kdg2ZSJ-kB_VU6vMWPbw1Dyu7hY0-n5ioYy2Q7OxUiFC9nLGfdfCoBMFBkj0-Hf7ZEQUeklZ5EG7v00YSD8WXUq_HiNOZIAItqqmcGUHAWZKjjmRF5kYM4RQMmnZpnbukflHMFqTZyZFTcED4s4zJadk-YmaMoA5s_NInmjUJTgFJxyuYzdYPAxpB9W-IAdQiqO3ReTPWZthemZ7CYxu8SoHhNn2Ls_5LccweWnz06rp4QYzliUvDZfJDzlAZdH0Wqm_yXvMFDDQBlcOIMdiSaL2MOJGNRw5lSVM8GshUPLZj3i4HfrJKQH6sU1v_o9hQWlO2Euw1XV9yaSR3sF0g1hVHKYhl0AUPLtk1EOCYdluBspQ-3XYxhlyThggJKYqRh0FskAK3NmJc3or9MlTEsGFwW_Ld3LrlUqD0YdXqd5V8LN7abB18BzmvMQpMuBKi7YcYthv_sl3vPJ6fftLYTbC2Gr_0Yh0Kbfg_PhBBBPbFp9CsxKCJU2lX8M9W8Y68s0MTMbhQJaeJeI8pXVyQ9801strhZXpE4DhWbgNiO2HXZ0rpd3FIhcdqOmCcWhC8gwMuPoi5s8iQdaCXgfU--J031Fo2Jb0jyv3ML2OS8AW-jxm_kYaGNPJarOALvf-rdWovLQQAetoUs6tOqpw5BgbIZ3rO2h9EmrLDyjxabf3UxfbWYhMWllT_vJCBkEq46','!gAAAAABrQNWFn1Jjlm8-lckFC5n8OlphsgiSJSRTlwbfBLGmeyKdhvAWS0nuR4aMP9DXJkXb6p0AJldOHyHGVRt32AbMKzpb2D1ar5VInRMuELtCX3eeaN8NIX83f18sfXO2m5LtlBn5tEkojyzfGKsP1xe0tuVYz3c--LvzWWtLjYtgcjiy87Wxe_SPVE3Y2HVhgIHY3KXTyszh8sMCh8gy5DS5vUDiP7T85zFlT2AHuX_T8wgTWEYRG11jLKa-9RyHT_llBi3mTuCWoh-P0m22EKYWohsepxe5p7iH-lxhNu1mmq-WV_N1Of2sor8kcsirSnb8j0bMFHB5dRrMsp6QsGuWQvG-nAKPLYiuXRHPYsgN5qdHhgW4TmLnrY6Z0WydRQU_2gtzxfruTjoYDFRruenA9AXY2UtuC-Noe-EFTRotS8-K0nNqHAOnkgxpYncpe3v7HbWJEZb0gKfuOt7Ortx2fXDL-lmYrsH0O1alv-ZPkvhX0Fq8GHRBPn2PSHmtn4mrB7LBrVpFn4zYpoog8dslcYK2aWTVTNsI_8mvcmacyE1H7gYnKR3eUQsen2RnqbVI2efOHPlzEiptL3FDXO8qcTA36zsYHxqcVKcDVgfe5gYn49Fmd0p-cy6tC9Yk_S24fKfe-qJFzUKRNrjrFrXf-DbWzXMEomPg3nIGrC-hBgK31ygVdpM8rri_oqey-DOutKR_cc5mcIbVSlNHuyUrpH7KpjbkYnX9KQGcKeAdcBEZUlufJBKyZI4n6ZL76jDEX5eA','!gAAAAABrQNWF6lEMeuu4WJIkam1En1xUfeOQadxvZWOjoRXitbNPPHTVSfukQKd19xjlOvpHLfJdboJH7vU9FsfdFwYneCjrkT06_KxGGQkY8SVYir3dwBDralJ1b6VYpyEdnADL3gVe4gTacdMm0c3d1fbN3linfUJtbYg087h4wipwM_u_YC_LqUztELWeHWTxILjs44uK-FMUuEgME9I9E5M0L1B5_FLaNHUDxcChE4i9D95oH1iKPo4awCVWPRY7S855y9e6iQVFTuMlBHzQG2BvsqvijNvUHLPqHtP2CZMwZNC23EU2vv0QJ3bbwc5eu6tb870P6VMUbguqDiXZPanxtjasexESzo3xxg_3sydS19NfRES-canSAQPy104YbBOkQsCTdQG3ljTkWnOK57sFEz4nnPuMq1mG9dIDSxAbzUfG-c1iNNkWwZtBJhJWfMXBePtqCXhQV-FhJL7S6csrP_zrhncKqHsedrrmQhxHPJ9n82VPHlVMYGonRajn3bx4uqED_r4eTcsA-YIcYBwF4qULc2w8CyfUmh0UkoqEHx8mskK19q3F-rMG61JZl_NhzGu1RCDnH-cMzB2ZT6943wB6DR4msK7njaAgmXgjMCzFO0YhilvmkAul8dgwr4sUoTZzk_e3gJZLsb72O703TT0bRtSzXYETGrbsrdH74FHUFwJzZ8LHNZ7TtvclAV5BXmZ6qBodqhMhbTILELuGvmCHKktRkU8Fs6ZQoy3ftG6ELQavZu3QCNSy9qLe2BvGb9bv1dTfWZVNxy7FaLj6Z36Q2WIKogNecrcWHn1w5N3vwwjicQhlON6vkxcmLGCRzbfcJBtjMJs3VeeTgkVrzM-YTAzG2Gu5ezaLekdgXUUoTI32-3M_qZU_yfNqW4bSitgg2CYc2GfcmK92lhEy5Vy6iVnxo4ztCB7mq8ztL6cWy9d-0RmF9bmObJzZ9Byu_6RI7c6X3vr0IFdtoUYS58BN6K5lUcl-wF2asIPLB6VIju2xHcY1K2RuU4DnNerl0ILOxeLv8qUxVUBpKQ6c39EJxHAKddG_YTeqOK9M7rLYalQdM_vD6lfY--zMnUzPyWvT3GbuBjFHuGpX4rbjmUobV6pj7QuP_YE_RjuNIDPC49B5t4u9hLFqUynBuQkrh_qUjj2-MFvubO32tlYjqrHvknP_OEwgDTJthzOC56k8-h7_xHKPWjK--56NS_jAzCB2ddzQt_DPAND8bUS8GxCVdjy_N1INOxROqJeypr4dbL-UoulqwSjw1kzgrC3DH3Oy-VwXg3Jy5NfW-LS9V06P8vSmKdqDuAuzWnRvO8HQgpl-6Ne6iIu55MQW-XZSocsnAxaAF0wX6CQeECujQnE4hRIhqSKOUyLO9lLffwdIBH30TEHyxKYU3qGeadomq4r-CddaF2rXZmzqpYasRtZl7J-O33nNneipaRGLirIeJ_82Ium2Gg_7fo0W173zEJFeTwL7tIynhZokUGXtwkSEMRfLysW0dPK00Kez9FpGBdu2n26nT1fIeT9TFtPa0Nlc_JWf3XaT7usTgV06dxwXspvrL3YA8i1eGBFY3TJ38UfG3QKVMXEcigYLWC5mZfOWBSpCF_JYysCq27sxz61zhMdCjd1ptDDR5uaL0ucM_Ys19siqRimXjL5ySA9Fss_O1YkQTNVSDxJg_ErgIU47ImR3dQ4v3xXEvyR3w1lAzdraIp2MIQVeDZdq3Mqd_Lb8DNuJQqJ41IIXhXnKOsl24t8UsxYUtDQl4EWNDymdm182IUzH9J5qlP6MeOsrPpW7dkWTo1oPAzml-fiNJ8qBu-cdfQw6u1JFq5ODUF_FWk2JqhjVAWoXGdE58bxCr_O3',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(4,1799411077424314,1799411077749921,1799411077434398,NULL,NULL,1799411077434394,1799411077434394,NULL,NULL,NULL,NULL,NULL,0,4,1,0,0,0,0,52,0,0,0,0,0,'scheduled','pending_task_end','tests.released.airflow_operators.Job','default',NULL,NULL,NULL,'2	tests.released.airflow_operators.Job	default	',NULL,NULL,'resume',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}','!gAAAAABrQNWFGrV-41qxL56KOuBcGRFqMVzcPVh45TGGcvbUbKE0QD15GgnsKj8L_Xo3QPlaHVFrDMnD_U3dHmhlkrwX57UCqOlplSbMhvMqdsAPk65-b_1WwitFyJ7XT_VXf5wYyWneMd2lLf94ozO1My0DMcMa641GqCFavzRetfLmclQOafTA0dJ7AUF4oCQmmMvX8nBS1qlwAbTtl7ulyOHRlYkbkp6s8WF7CzrjTgSNV3vfNHI3fyFJoemolOED7revxNn2GVaomMdaBz9NMbYJt7j_alnwanoYgzbAnzMb9nRpYnKVG9ec4VV0pAPP9s3cmsvQ08Opc_LjXluGcCOTyZxfzQBgErBpSqHhBDvTpxTRhc_9CtSaxYSUOKs1oC0G7i3lkJBSgn6IiIrd8TXpKJRLPJATDIGAmtJRv7seR0o5qpn2_jPjSh31Vbc2S_8ZZSmxy9HNK_VArUjix1NITxWH2ROZ1M5js0yM1gkblCPKzSvtawgexm-rIs_itepqoGp1Zv4ICuqxdOcTFvmZK10JWXAnL8zEd139FP5g77adKk5tcDPZwtLYmc_64fP2CYGufep7-22QKS-kO8RWHzwl7TuAO--eQQcE7RChRlC5_w-Sebt5J1N7cv4nsC0LMLjt0fjd3uP8K97BZlLbupm5wMAH3Yl0U6z4C3sKGmghuWqJJSdMC24dAi1mgqXKbe-RmHM4ofe9wJpw2KoO56DMf2ElyAXhcB56ll0Ob8XxXvoWY1imlTsu7ulaIoBNKj2S1PeBF4zdjbtbHFJ-4H-VKVtG9vnc2XWWeaOXUN3aUbFHAwlzOa3yUMXG0KaCTkn_tCd6aJXLlpd2SHHyYEIOpYeLTXPrRJK2PHXy2xcGWgrplKA2MURRpVLMHXEnJyULs72wwqIeU_8ulBeUnqypQfcHBfHjRk4P4af8biTiBJL0LBFkj9Vox53Kb3k4002d-VNdi1zgAdOkmuSVFfNkrLF25m9RjUzJCivJOgPE2c3ImB1XIQBLeoBrLppoGptsht6dZryiQ6Ass8c9dtyJCfZy9_iQt1zTfyJyPMquJ_1pcd142hE_b37P2xyAUSqAl-s4-W1-HA5AmMtIKOgY3NICzxT_zb_bM81cI_VK28oJrxOuCsrxIJz0TqU75rva','!gAAAAABrQNWFyP_lSgBR4NwfqAInQccrep2yk6aKLzk7JJQvBZf-X7lxuYGBMV4RxXr7EnnfykwW7gr2yw8i7bEu6chO0nkpcD13NIozmlmevZ-jl-rVoD1w91ToT6iiJvuajI3Rk4xcGMkadXO9KqzAI2lPPTXRcyJ4YtL6dJnvTeGoFby7E0358a7q3aXAMsjwdkMrsH-DVT_c7YzSHztk7AVInzqeNVpRmimRAsf5SDFn4KuVJ74vMcJUm20CG_iVGj36QSXfcQwewyzFZHEouRJl5BpEMaupyIFvexOu2llYgziCLqCzeyGp9fUlTcdL3PeVE9lrkdSIyRWlEhe3STr36IB48yABymaDVDmcpWVVWXbMVZC4eTxmyTd37t4Zs8BC_XobfDb4BoJNGHmFCv66r6Zw_6URckXZmreKUf8m4nrsCaKwSbBVMg-0WdoslZ68qkKMs3TWkiHd1GBmItRA7AJHK2DhyO0qKwy9KE7yPiAqw513NIFQSZZ9Rl2vmKDj6_SKVwdex4hmyLnIGOsRjB5zcQfHcHnjF6xXQA4q-U5trabBm6seiqyjhnkJKNzFfIds8fkggCjy_AjZkWstCnNSOeaRxjCdgBFJpYUAc0KB8UlVvrk4dt9NFsBn9moCeeL38U6jUbfr1DGDNQMxIjluCKURkpzJRDfb9o5ujcIB8acuEsN8r9mUVxL7Z2IOJsFWNOMEyYEAgaNz8MN_kBRKUras7ysSOf2I3QqbF_Gg07QsnBBSkhgFLhqRCOjvIpIRWMdzm_qzbRhoj8VRFgJwP7yUSogivW0p5zIkJQQ5-CNGmdOcVFAXqIuBcmNu8PuxsQaa9vXXQ6g8OOE_iAFSmPdxnNbGG4_ViRzWxYBphsZJ_KqgyxUKzA7MkwZeCqFP','!gAAAAABrQNWFdp-OnzseSRPoKG-0eI1OLEFy9wdPTImCeOqHKE9PJcN9T4VlYBPR_SeHoA37wNi-VoCVfmQJUGNirUcvIFU_iz0IS-nK6uzD4icM56d333Ylb3KSMSL0g-BhYcpMjOKKc1ytlxeFa0_Y9MSSzRkwvWvvKsZtEjbGaEWYWNZFBHV_CSoQRf3l9vhbZqL_16nRAhkkhctAA5pZSR0aWSimG4Bac4c5IKV_OwO9658CZfs=','!gAAAAABrQNWFlzcJBo99gDfp0wi39-0LViWSlcG_8MJmVAXD--Xw5RkI9qY0XPfajIK-CaRpnMA3-EtuuMYkSh_erbb1uKkPzKByJHqNNpa9fIpzgI40OIw_ymMat0wY9gG8CjdpBdnV_kz1DY3CXj-YMV2v6XMiqS4GUYVu3QpekymXjDXvC7DLnT4UYULV4fRWsiAA_I8PLcjAnspwgUxK0Za2g4_6z-Hw-1JensMmz0gKC9FF1PeqmevgPRWwHKW06mvpV3txvi65K3WwLkWvSgzP5yCJUGgE47GaiPouTBvTPEUlCPyNm7_LTlUeCo08QZXSGT7TtS7rWAOydyCVfQAiMyehkN7q_gph8iRKQcb4wZP8pN017EiG8zA-fDENWr95GNAAPZaLwHqZhkoJLQwF3LeMfNm8sJUQutwcCD0Y6j24OodbtstUVaL91R6QLvSkM2PJVFCyNOvyTW_22CvT8vOZTT6hncT9yOoC6lkNVGUWoxvIgmv7uhPgU3xOl66t0GatXgqQ8oRb1-qi9ndlsQbLdm8RU-FJ_nlOptfEQRPcxqn2p5BldqTx4oaYyR0sRTKvqQU6XKqeHpyamV9shScnFTUfOnEDEcC464zgns0XADdAdRPBYKQx9kYog9FIQ96F_LS_lqMjBw4B5tI2Cf2VuSDGICWbHAW_foH21tHPagb9vEgmGkuwAjCAXx37lhYA6cYvOQhf1NgSsuU0Vw4r2_C1ABltlKFE8JQFJr5Sk0HoLfAHDQg5kYkUQJrY15lpqYATuukgrO9Ozq_ChFTn5wY0_UyXDuTbk0G6rMubCkGipzPbIohHJ7lLaNgqQbzp-Vgs4ahhdtENodDypM0ROeZL6nEsw-MoD3S9v1VLvAItPPPVRHg7jccgtiDk41Kw7vvAQGDbmn2iIeQMvF2EjakXpH8kASeNypONuq-UYGRwoZ72RISNPMgsRc75KWjYCqbc3NNHQuKPPhn7CojFUP08mM6DlXWARNXlM2YqS9iKoNDNQ7Yspf60PKZRcpYAJm1sMGaaUe1RrcptzYZu240DRG_s4aMfu3HZXxO1Wk1BZR8bnVLdwajCzsyz_Rk7rPuszPCPeorG1cbJznK4FvIToZRkeVHvKYPIp7tiuvkSQOfLybk1y2q29PgudkeNP9H-D5l-F6EX8EXNF9yquTsu8MmQ3CPJfkftxuydBnH4TacLBKK1T33VK0oF-UAg5CROC0wLq4hxtpWk-_c3m2VEP6tjp2GU5jtQd27cjV9scJ-yRuLFya9sXTEz3Zxw8nu-_wx8K2j57JMIdDLSz-nHTU8b3saNvsTH7gLaManxAGzWEOasFBnww4kGN-iwH8AxoDlGSJDdux4kRnJunXL4XWgBb7H3nbcSa4i3arQG9KFEDELB8uv-dUx_5LfZdn39-xvmFYMXeGz-jI5D-Fh9Nv9Xq6ves3gJJERIGmHsXKabGfNDJMkQNLr9zXElVyO8ggqSui0zlYn99dLG6QxpOQSer6cDoI3D2uH_7-kzoaFP5P1CfH2k6IAgrBV8w-exQkOVdB9G_N8B8J8sjmVgSLmG_Xi4mVV-RVQo1JgLBl4lSSzyuce37SVsVyTjAUfBL-p8Km93inLXx_5b6Zzp737Q9r5hlHNu8vqhMTLjCtDVawOBJHZpeKC9Gt4Op-Vdjuc2HX82_Td8F_u90ux7GTwM4SlgL4HE_7cCqg90gnIYq330DEMPCcGMEFwbzkFK4hBiqscyvTOXC_T7vBnHT8S_qAKeKyFwshu7ui85X9xap_U7BGGPjHUNJCApOtU9KBzXPNeGM2O6eoClKpCO44lElN-kJ_fKr9TTqsLa-FBT9krMDRoRcT8ZzaL3dXXKkgxkx2x5zXehEmNWwCvsmKODZE_nhAzpBuMGlRs=',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(5,1799411077503537,1799411077538142,1799411077516733,NULL,NULL,1799411077516729,1799411077516729,NULL,NULL,1799497477516729,1799497477516729,NULL,0,3,1,0,0,0,0,0,0,0,0,0,0,'deferred','native','tests.released.airflow_operators.NativeJob','default',NULL,NULL,NULL,'4	tests.released.airflow_operators.JobTrigger		',NULL,NULL,'collect_result','tests.released.airflow_operators.JobTrigger',NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','!gAAAAABrQNWFO_ukYTdPNR_n__WS8aIBI8bAzWrXUb0NhOZPr6jMp248Ik30eztaSm4EIFJ-BS_HcKipgiDjN-Nqapy9hqwDwE95LF5R0ot0HZ8P2HL_0H6w8YaM4YEZbE1YcsNRaEVX',NULL,NULL,'!gAAAAABrQNWFWjxp1HUAe-pwu3J4M6nrzAEbhp58GmciaA4kZ_xiL1grFDoGG_Sio1HlAVrKBR48Yvoyc9Sfz94FerYRUVp0_9CAKnqdE06hF3PFKO7Pc0I2SG20qhICVUs0aaHqNmIMUvNY83fPbgPUJrIAT596p5firJbAW-QAe7XL6M44grWTfXXTlIkX3ZM06QSRKJKUCC1v2E32qPGNt1MMjMLqpAQjsq7elOETixGl_aoks-0jyx4-w0GAvHnBp1fKXAf4yKkclhbUdJzScFFNEC4xQ4xRLaRC_N77BqzJk3V8tAH3v7JcJYeMSqLSmnTm03YO03f7AeqwBfSoOA2SJI4XqvIPIqujwDNP18lLK9Bs9McdDG32ybL-QjohcqV6DlWKBmZOGgpnNGh1__VPxu1L2B13GjCySOerutDkfcXELBBIXweZp33vW6b_k_8Mcw4SsOu-5ctOBvQSOl3OMCSd_f1W9kNBhqw-NnvV8TUyyt9apFI9fMjBhAVZGAm9ea0iy_MmXUaewoKGJGaQNQ00jlen6zwUxT9TRCIPTAqGChLfq9DSTldzST1Fd-bLvStP_1h1gOVyuL7HYO3NQeN6DGaqotGpMRDAd7uef5J8npxhdCj4xneVuxlQH2V-puJNXTnCG-qp7-wcerrJsDACfcmBGGd0Sfbab7jHR_B_sqxdnu2kalIRu0WkDnX3US-uttyzebqH5DIPJAbaJDjXKT4jFHPxKHSFZkMxzsqTCxGqrjZzfT-ZBEv9K0OsLA5Opgmvjxh3iijaYz3swAKtBu2ud7jG-Bu22kVGknmQvddp25JeyJFv9U2dGyoWJ36BDIHCRdwGVv8EAYFRk92RbA==','!gAAAAABrQNWF9h_hKeQuGN1gqXRULlk7a1275fFnPtOANFc2SgdkWjKAgR8DLIMFHgqxgZcoQdIZo4oLzbIyFzb6L1SGvZ960een5DTlxj1ZqfqROWvR44vtSUvbUcFkYDYMUbuly0NaV60YzcTQx-TceSUe60R1-AVFg3fdHJsf4y7OjHFyyKwgfoeoUtbetUjjNGF5WEWKTwp0omsL_tt1EBOugEs-fmFzQGfTANAZLOSov8cH8VW7N2aTn5Wy2O_Z4li-ZuPLmLPvp0kbBirqvE_6WW6ydq-swqeUQkTpKmR5lBow1ZlZaaZH8AcXdDNjjPa-5G5YJR-CRHpUUXGfFfAaHdDgT6bgHhHf5DXYgZC8wPoWz1cdEygtIDSXc2QG_r_V8LnAGuA5ZPSE_t21mcwuHrZNoHmZxywyivGUuWsqwSmpUMm62EneBf4M6BCE2FwsVh2DCSIyUbHHcTgH9UlQuLobsA==',NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(6,1799411077556915,1799411077582438,1799411077564128,NULL,NULL,1799411077564126,1799411077564126,NULL,1799414677572489,NULL,NULL,NULL,0,3,1,0,0,0,0,0,0,0,0,0,0,'deferred','timer','tests.released.airflow_operators.Timer','default',NULL,NULL,NULL,NULL,NULL,NULL,'resume','deferral.triggers.DateTimeTrigger',NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}','!gAAAAABrQNWF-wD8OvACptQZtR71fqOPrrFhMhXrXCVpMsx0MIrATmiWgj67d3v2YbwGh38a5RRMoGcvg6oGghUZOwk3yGWTnNwtVMSyH_90hEk2PWPxGSpelUQTSXyxM17o6xON_U3y','!gAAAAABrQNWFaYpYZ3pczIzoW7Y1lxqBxaZiOFVBPA1JKpIxBY2JOEU6JJRZBy4Pmi9XrpUw8lvEzSqBavAlJg125WxFxtZuc9FbSoAuABrv6njI4eCEZUVoF0YLz2BSTXGbeE9Amv-e','!gAAAAABrQNWFBXP_aGAWzcTOSXjsFDgrOYVlXZ8YMo7Z6XiDd_mluWj-T9bz9825wwZp3cRrT8jTpJFRQ-Ic84E-ILTeJg08-nSWVVWA_9caqA7-ASXqGA5zp4brwbA7nN7hiua9g8xi8EApWRuMGwQv9eIHa-VPDjYUC54rL8teqZ36Znxp1M0=','!gAAAAABrQNWFZSuhuBaR06vbfkljWqp8K1t2gjPRVzYo7Efn0zBsvJSbDijmmXLnkXbK9Zb7eam2t2ZDJOo6-jAB3mIoTgDhHtQzMKMh9PAg06ccP46moU7nxuxo0e4CC6jkTKHzoDNW15KFAd5uxYOcgmTTMC-Q_VsqTfwmX5nK40riYnlwfJo=',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(7,1799411077595948,1799411077626985,1799411077609642,NULL,NULL,1799411077609640,1799411077609640,NULL,1799414677625858,NULL,NULL,NULL,0,3,1,0,0,0,0,0,0,0,0,0,0,'deferred','timer_task_end','tests.released.airflow_operators.Timer','default',NULL,NULL,NULL,NULL,NULL,NULL,'resume','deferral.triggers.DateTimeTrigger',NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}','!gAAAAABrQNWFdMe1b-HMGjJQT7c4XAKVddRz8Ajw9Qvcf6u3-Uh2BGDm1GSTLVFxRj6KfrCy5UCRr7aueDJJ65IdP72dmbY2u3wujIS9ImbmJ9irVPSfTLpQpEHVmkRq8OgOw_WdnEPBFSJxwy1uIJGsJ2KQ6j-q9g==','!gAAAAABrQNWFaNnxmOjT0PmjTxWzvGgh9oBcVqRiLH4MeBxD1bWN9GHx9SNer9aH8ZwYYQ-hA8xdGqihdcnBp5LfUvq6-ZB1k004meWE0ZiqHSjOM1vdKWoxvIxncuL2RmqbCor-7wnS','!gAAAAABrQNWFy3NNn3KxpcnTe8PRMJ4saS-XuMoe3zwk6VN1b7AROyGVcYbz6omkgzbGiZQl6dtrnk1Laq0Br_YHhMvTlsxmgPBmChhWtI7ee0sb_bH_bIvabFww5d_LfnMAUAAbyKDcntTbdJ3LpWWImEuyS9gZBVO1K8sxJIIBhwLGcPnQ5-4ZvIMjGKKdc__zpl77JJDf','!gAAAAABrQNWFniCzLglREUttvrTfActDlw7L0CmT0bQkfjnoweOfycaZEVKEXSMopIfVf3q75fYyp5tHSSqpdgjuwdeFpRSxaWKvKxrXZnvG54WTtEF62SdcEL1-MMZdeX5i45-n7PlAHFwccJC7eG0ImKAuMOyOrI-2ozA_ZgmXCDxzEZOoNmg=',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(8,1799411077636340,1799411077669414,1799411077653701,NULL,NULL,1799411077653699,1799411077653699,NULL,1799414677668515,1799497477653699,NULL,NULL,0,3,1,0,0,0,0,0,0,0,0,0,0,'deferred','sensor','tests.released.airflow_operators.FileSensor','default',NULL,NULL,NULL,NULL,NULL,NULL,'poke_again','deferral.triggers.DateTimeTrigger',NULL,'sensor_timeout',NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success","is_sensor":true,"sensor_timeout":86400000000}','!gAAAAABrQNWFq4QyhzFV01YH32gYqIMdyAH4Voh1j1lrjStQFhHKP7aEFoo6F0B-Oo754l36qGO8YIj_mZ8Mk2pBuVui0JDzPw1x8LQZ4kkumkMN2gZMW85Hnc5uBj4HD4CmoQtM82Jc-wFfLktzJj7vqDjyjWrgLEppFSqAtCO-rNLcw7StKwqSqjejchOAYANmbE7Dxrbz',NULL,'!gAAAAABrQNWFxyRlhlz5Dn4ey1xXcWwAggEOF-W__fmzPhgEyJAX1bD0QM2SjhE49RTeL2oHwMHNbJbgdKP7dbw-2SshnVlfI0qjeWLAo0Srhd_uzT_UqNBHS-PbFHb8sAqQ_7k2cT1z1eX48yiyFjzgwoRaJAqwiA==','!gAAAAABrQNWFJyAmCTpUwxIwTVvjWdsNBh7m31kWKJ7e4g_JJwng9bAjOj2HVutCL74hwQLLcXqbhQIIalxTuYMInmQmEiZHJr1P7-7G0Dx4lY7LRe07uWHxvUvE15v0EEDQyJFLrnmJQzHCv3Jw_SsQeyR7pnS8Xg==',NULL,NULL,NULL,NULL,NULL);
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
