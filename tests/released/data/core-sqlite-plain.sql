BEGIN TRANSACTION;
CREATE TABLE deferral_counter (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "deferral_counter" VALUES('task',41);
INSERT INTO "deferral_counter" VALUES('batch',134);
INSERT INTO "deferral_counter" VALUES('pruned',0);
CREATE TABLE deferral_edge (
	task BIGINT NOT NULL, 
	upstream BIGINT NOT NULL, 
	seen TEXT, 
	PRIMARY KEY (task, upstream)
)
 WITHOUT ROWID

;
INSERT INTO "deferral_edge" VALUES(5,4,'failed');
INSERT INTO "deferral_edge" VALUES(20,19,'success');
INSERT INTO "deferral_edge" VALUES(21,19,'success');
INSERT INTO "deferral_edge" VALUES(21,20,NULL);
INSERT INTO "deferral_edge" VALUES(22,20,NULL);
INSERT INTO "deferral_edge" VALUES(41,40,NULL);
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
INSERT INTO "deferral_history" VALUES(1,1799411060423942,1,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(1,1799411061702814,2,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(1,1799411061741707,3,NULL,3,1,'deferred','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(2,1799411061998675,4,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(2,1799411062017766,5,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(2,1799411062023930,6,NULL,3,1,'success','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(3,1799411062029985,7,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(3,1799411062038285,8,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(3,1799411062042071,9,NULL,3,1,'skipped','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(4,1799411062044072,10,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(4,1799411062045580,11,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(4,1799411062060314,13,NULL,3,1,'up_for_retry','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(4,1799411062062170,14,NULL,4,2,'scheduled','scheduler@host:19232',NULL,'retry');
INSERT INTO "deferral_history" VALUES(4,1799411062062170,14,NULL,5,2,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(4,1799411062069393,16,NULL,6,2,'failed','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(5,1799411062082479,17,NULL,1,1,'upstream_failed','client@host:19184',NULL,'trigger_rule');
INSERT INTO "deferral_history" VALUES(6,1799411062090373,18,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(6,1799411062091484,19,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(6,1799411062098302,20,1799411062591484,3,1,'deferred','scheduler@host:19232','collect_result','execution_timeout');
INSERT INTO "deferral_history" VALUES(6,1799411063091736,21,1799411062591484,4,1,'scheduled','scheduler@host:19232','__timeout__','execution_timeout');
INSERT INTO "deferral_history" VALUES(6,1799411063091736,21,1799411062591484,5,1,'running','scheduler@host:19232','__timeout__','execution_timeout');
INSERT INTO "deferral_history" VALUES(6,1799411063103309,22,NULL,6,1,'timed_out','scheduler@host:19232',NULL,'execution_timeout');
INSERT INTO "deferral_history" VALUES(7,1799411063143915,23,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(7,1799411063161671,24,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(7,1799411063170468,25,NULL,3,1,'deferred','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(7,1799411063186161,26,NULL,4,1,'aborting','client@host:19184','__stop__','cancelled');
INSERT INTO "deferral_history" VALUES(7,1799411063218607,27,NULL,5,1,'aborted','scheduler@host:19232',NULL,'cancelled');
INSERT INTO "deferral_history" VALUES(8,1799411063228541,28,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(8,1799411063241710,29,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(8,1799411063257457,30,NULL,3,1,'deferred','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(8,1799411063269908,31,NULL,4,1,'aborting','client@host:19184','__stop__','cancelled');
INSERT INTO "deferral_history" VALUES(8,1799411063295064,32,NULL,5,1,'aborted','scheduler@host:19232',NULL,'cancelled');
INSERT INTO "deferral_history" VALUES(9,1799411063312407,33,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(9,1799411063321414,34,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(9,1799411063342800,35,1799497463321414,3,1,'deferred','scheduler@host:19232','collect_result','execution_timeout');
INSERT INTO "deferral_history" VALUES(10,1799411063355595,36,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(10,1799411063369662,37,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(10,1799411063384641,38,1799497463369662,3,1,'deferred','scheduler@host:19232','collect_result','execution_timeout');
INSERT INTO "deferral_history" VALUES(11,1799411063394388,39,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(11,1799411063409659,40,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(11,1799411063431571,41,1799497463409659,3,1,'deferred','scheduler@host:19232','collect_result','execution_timeout');
INSERT INTO "deferral_history" VALUES(12,1799411063449752,42,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(12,1799411063465700,43,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(12,1799411063478644,44,1799497463465700,3,1,'deferred','scheduler@host:19232','collect_result','execution_timeout');
INSERT INTO "deferral_history" VALUES(13,1799411063493998,45,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(13,1799411063507969,46,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(13,1799411063526165,47,1799497463507969,3,1,'deferred','scheduler@host:19232','collect_result','execution_timeout');
INSERT INTO "deferral_history" VALUES(14,1799411063533800,48,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(14,1799411063545576,49,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(14,1799411063562572,50,1799497463545576,3,1,'deferred','scheduler@host:19232','collect_result','execution_timeout');
INSERT INTO "deferral_history" VALUES(15,1799411063577783,51,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(15,1799411063584614,52,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(15,1799411063602738,53,1799497463602349,3,1,'deferred','scheduler@host:19232','collect_result','trigger_timeout');
INSERT INTO "deferral_history" VALUES(16,1799411063627771,54,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(17,1799411063638101,55,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(17,1799411063641687,56,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(17,1799411063649676,57,1799497463641687,3,1,'deferred','scheduler@host:19232','_poke_until_done','sensor_timeout');
INSERT INTO "deferral_history" VALUES(18,1799411063665509,58,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(18,1799411063671543,59,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(18,1799411063702220,60,1799497463671543,3,1,'deferred','scheduler@host:19232','wait_again','execution_timeout');
INSERT INTO "deferral_history" VALUES(19,1799411063726315,61,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(19,1799411063735726,62,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(19,1799411063751001,63,NULL,3,1,'success','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(20,1799411063726315,61,NULL,1,1,'waiting','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(20,1799411063751001,63,NULL,2,1,'scheduled','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(20,1799411063751001,63,NULL,3,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(20,1799411063770349,64,NULL,4,1,'deferred','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(21,1799411063726315,61,NULL,1,1,'waiting','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(22,1799411063726315,61,NULL,1,1,'waiting','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(23,1799411063786875,65,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(23,1799411063805772,66,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(23,1799411063815798,68,NULL,3,1,'up_for_retry','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(24,1799411063832433,69,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(25,1799411063841927,70,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(25,1799411063849640,71,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(26,1799411064013432,73,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(26,1799411064021850,74,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(26,1799411065915415,122,NULL,3,1,'aborting','client@host:19184',NULL,'cancelled');
INSERT INTO "deferral_history" VALUES(27,1799411064184109,76,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(27,1799411064189678,77,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(27,1799411064211436,78,NULL,3,1,'deferred','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(27,1799411064229176,79,NULL,4,1,'scheduled','client@host:19184','collect_result','signal');
INSERT INTO "deferral_history" VALUES(27,1799411064236120,80,NULL,5,1,'running','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(28,1799411064396552,82,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(28,1799411064401992,83,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(28,1799411064426183,84,NULL,3,1,'deferred','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(28,1799411064430044,85,NULL,4,1,'scheduled','client@host:19184','collect_result','signal');
INSERT INTO "deferral_history" VALUES(28,1799411064433972,86,NULL,5,1,'running','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(29,1799411064590018,88,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(29,1799411064599921,89,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(29,1799411064623380,90,NULL,3,1,'deferred','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(29,1799411064629746,91,NULL,4,1,'aborting','client@host:19184','__stop__','cancelled');
INSERT INTO "deferral_history" VALUES(30,1799411064798090,93,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(30,1799411064805671,94,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(30,1799411064840006,95,1799411065339505,3,1,'deferred','scheduler@host:19232','collect_result','trigger_timeout');
INSERT INTO "deferral_history" VALUES(30,1799411065339698,96,1799411065339505,4,1,'scheduled','triggerer@host:19306','__timeout__','trigger_timeout');
INSERT INTO "deferral_history" VALUES(30,1799411065345694,97,1799411065339505,5,1,'running','scheduler@host:19232','__timeout__','trigger_timeout');
INSERT INTO "deferral_history" VALUES(30,1799411065362159,98,NULL,6,1,'aborting','scheduler@host:19232','__stop__','trigger_timeout');
INSERT INTO "deferral_history" VALUES(31,1799411065531601,99,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(31,1799411065541467,100,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(31,1799411065569713,101,NULL,3,1,'deferred','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(31,1799411065945757,124,NULL,4,1,'scheduled','triggerer@host:19306','collect_result','event');
INSERT INTO "deferral_history" VALUES(32,1799411065591701,102,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(32,1799411065604259,103,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(32,1799411065618519,104,NULL,3,1,'deferred','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(32,1799411065938177,123,NULL,4,1,'aborting','triggerer@host:19306','__stop__','trigger_failed');
INSERT INTO "deferral_history" VALUES(33,1799411065632598,105,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(33,1799411065635376,106,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(33,1799411065651088,107,NULL,3,1,'deferred','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(33,1799411065904530,121,NULL,4,1,'aborting','client@host:19184','__stop__','cancelled');
INSERT INTO "deferral_history" VALUES(34,1799411065665944,108,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(34,1799411065673652,109,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(34,1799411065694560,110,NULL,3,1,'deferred','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(34,1799411065896818,120,NULL,4,1,'aborting','client@host:19184','__stop__','cleared');
INSERT INTO "deferral_history" VALUES(35,1799411065716433,111,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(35,1799411065725625,112,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(35,1799411065754485,113,NULL,3,1,'deferred','scheduler@host:19232','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(35,1799411068844052,127,NULL,4,1,'scheduled','client@host:19184','collect_result','signal');
INSERT INTO "deferral_history" VALUES(35,1799411071898254,128,NULL,5,1,'queued','scheduler@host:19470','collect_result',NULL);
INSERT INTO "deferral_history" VALUES(36,1799411065773860,114,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(36,1799411065779177,115,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(36,1799411065798509,116,1799411068798055,3,1,'deferred','scheduler@host:19232','collect_result','trigger_timeout');
INSERT INTO "deferral_history" VALUES(36,1799411068801634,125,1799411068798055,4,1,'scheduled','triggerer@host:19306','__timeout__','trigger_timeout');
INSERT INTO "deferral_history" VALUES(37,1799411065813839,117,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(37,1799411065821622,118,NULL,2,1,'running','scheduler@host:19232',NULL,NULL);
INSERT INTO "deferral_history" VALUES(37,1799411065832495,119,1799411068821622,3,1,'deferred','scheduler@host:19232','collect_result','execution_timeout');
INSERT INTO "deferral_history" VALUES(37,1799411068821912,126,1799411068821622,4,1,'scheduled','triggerer@host:19306','__timeout__','execution_timeout');
INSERT INTO "deferral_history" VALUES(38,1799411071915267,129,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(38,1799411071920344,130,NULL,2,1,'queued','scheduler@host:19470',NULL,NULL);
INSERT INTO "deferral_history" VALUES(39,1799411071978229,131,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(40,1799411071981942,132,NULL,1,1,'scheduled','client@host:19184',NULL,'submitted');
INSERT INTO "deferral_history" VALUES(40,1799411071997448,134,NULL,2,1,'aborted','client@host:19184',NULL,'cancelled');
INSERT INTO "deferral_history" VALUES(41,1799411071985773,133,NULL,1,1,'waiting','client@host:19184',NULL,'submitted');
CREATE TABLE deferral_log (
	id INTEGER NOT NULL, 
	task BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	try_number INTEGER NOT NULL, 
	line TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "deferral_log" VALUES(1,1,1799411061739184,1,'"INFO launched orphaned_wait-1"');
INSERT INTO "deferral_log" VALUES(2,1,1799411061814228,1,'"INFO watching done.txt"');
INSERT INTO "deferral_log" VALUES(3,3,1799411062041897,1,'"INFO TaskSkipped: no input rows"');
INSERT INTO "deferral_log" VALUES(4,4,1799411062052521,1,'"ERROR Traceback (most recent call last):"');
INSERT INTO "deferral_log" VALUES(5,4,1799411062052521,1,'"  File \"/app/tests/released/operators.py\", line 226, in execute"');
INSERT INTO "deferral_log" VALUES(6,4,1799411062052521,1,'"    raise ConnectionError(\"status 503\")"');
INSERT INTO "deferral_log" VALUES(7,4,1799411062052521,1,'"ConnectionError: status 503"');
INSERT INTO "deferral_log" VALUES(8,4,1799411062066730,2,'"ERROR Traceback (most recent call last):"');
INSERT INTO "deferral_log" VALUES(9,4,1799411062066730,2,'"  File \"/app/tests/released/operators.py\", line 226, in execute"');
INSERT INTO "deferral_log" VALUES(10,4,1799411062066730,2,'"    raise ConnectionError(\"status 503\")"');
INSERT INTO "deferral_log" VALUES(11,4,1799411062066730,2,'"ConnectionError: status 503"');
INSERT INTO "deferral_log" VALUES(12,6,1799411062098134,1,'"INFO launched timed_out-1"');
INSERT INTO "deferral_log" VALUES(13,6,1799411063101602,1,'"INFO stopping: execution_timeout"');
INSERT INTO "deferral_log" VALUES(14,7,1799411063170334,1,'"INFO launched aborted-1"');
INSERT INTO "deferral_log" VALUES(15,7,1799411063206389,1,'"INFO stopping: cancelled"');
INSERT INTO "deferral_log" VALUES(16,8,1799411063257129,1,'"INFO launched cleanup_incomplete-1"');
INSERT INTO "deferral_log" VALUES(17,8,1799411063291400,1,'"INFO stopping: cancelled"');
INSERT INTO "deferral_log" VALUES(18,8,1799411063291400,1,'"ERROR on_kill failed"');
INSERT INTO "deferral_log" VALUES(19,8,1799411063291400,1,'"Traceback (most recent call last):"');
INSERT INTO "deferral_log" VALUES(20,8,1799411063291400,1,'"  File \"/release/deferral/worker/hooks.py\", line 102, in _run"');
INSERT INTO "deferral_log" VALUES(21,8,1799411063291400,1,'"    self._step.call(hook)"');
INSERT INTO "deferral_log" VALUES(22,8,1799411063291400,1,'"    ~~~~~~~~~~~~~~~^^^^^^"');
INSERT INTO "deferral_log" VALUES(23,8,1799411063291400,1,'"  File \"/release/deferral/worker/live.py\", line 154, in call"');
INSERT INTO "deferral_log" VALUES(24,8,1799411063291400,1,'"    result = function(*args)"');
INSERT INTO "deferral_log" VALUES(25,8,1799411063291400,1,'"  File \"/app/tests/released/operators.py\", line 232, in on_kill"');
INSERT INTO "deferral_log" VALUES(26,8,1799411063291400,1,'"    raise ConnectionError(\"the cancel request failed\")"');
INSERT INTO "deferral_log" VALUES(27,8,1799411063291400,1,'"ConnectionError: the cancel request failed"');
INSERT INTO "deferral_log" VALUES(28,9,1799411063342626,1,'"INFO launched time_delta-1"');
INSERT INTO "deferral_log" VALUES(29,10,1799411063384502,1,'"INFO launched date_time-1"');
INSERT INTO "deferral_log" VALUES(30,11,1799411063431420,1,'"INFO launched file-1"');
INSERT INTO "deferral_log" VALUES(31,12,1799411063478505,1,'"INFO launched http-1"');
INSERT INTO "deferral_log" VALUES(32,13,1799411063526039,1,'"INFO launched coroutine-1"');
INSERT INTO "deferral_log" VALUES(33,14,1799411063562442,1,'"INFO launched polling-1"');
INSERT INTO "deferral_log" VALUES(34,15,1799411063602615,1,'"INFO launched signal-1"');
INSERT INTO "deferral_log" VALUES(35,18,1799411063693484,1,'"INFO launched stateful-1"');
INSERT INTO "deferral_log" VALUES(36,18,1799411063702088,1,'"printed: \u00e9, ''quotes'', \\ and 100%"');
INSERT INTO "deferral_log" VALUES(37,20,1799411063770200,1,'"INFO launched transform-1"');
INSERT INTO "deferral_log" VALUES(38,23,1799411063811006,1,'"ERROR Traceback (most recent call last):"');
INSERT INTO "deferral_log" VALUES(39,23,1799411063811006,1,'"  File \"/app/tests/released/operators.py\", line 226, in execute"');
INSERT INTO "deferral_log" VALUES(40,23,1799411063811006,1,'"    raise ConnectionError(\"status 503\")"');
INSERT INTO "deferral_log" VALUES(41,23,1799411063811006,1,'"ConnectionError: status 503"');
INSERT INTO "deferral_log" VALUES(42,25,1799411063861504,1,'"INFO launched running-1"');
INSERT INTO "deferral_log" VALUES(43,26,1799411064042994,1,'"INFO launched running_cancelled-1"');
INSERT INTO "deferral_log" VALUES(44,27,1799411064211279,1,'"INFO launched running_resume-1"');
INSERT INTO "deferral_log" VALUES(45,13,1799411064163165,1,'"INFO watching done.txt"');
INSERT INTO "deferral_log" VALUES(46,28,1799411064426047,1,'"INFO launched running_settled-1"');
INSERT INTO "deferral_log" VALUES(47,29,1799411064622413,1,'"INFO launched aborting_settled-1"');
INSERT INTO "deferral_log" VALUES(48,29,1799411064642206,1,'"INFO stopping: cancelled"');
INSERT INTO "deferral_log" VALUES(49,30,1799411064839126,1,'"INFO launched aborting_in_kill-1"');
INSERT INTO "deferral_log" VALUES(50,30,1799411065357034,1,'"INFO stopping: trigger_timeout"');
INSERT INTO "deferral_log" VALUES(51,30,1799411065362028,1,'"WARNING the step''s process exited with status 1"');
INSERT INTO "deferral_log" VALUES(52,30,1799411065381718,1,'"INFO stopping: trigger_timeout"');
INSERT INTO "deferral_log" VALUES(53,30,1799411065383117,1,'"INFO on_kill started again"');
INSERT INTO "deferral_log" VALUES(54,31,1799411065569554,1,'"INFO launched pending_event-1"');
INSERT INTO "deferral_log" VALUES(55,32,1799411065618396,1,'"INFO launched pending_trigger_failure-1"');
INSERT INTO "deferral_log" VALUES(56,31,1799411065589912,1,'"INFO watching pending_event"');
INSERT INTO "deferral_log" VALUES(57,33,1799411065650959,1,'"INFO launched pending_cancel-1"');
INSERT INTO "deferral_log" VALUES(58,34,1799411065694430,1,'"INFO launched pending_clear-1"');
INSERT INTO "deferral_log" VALUES(59,35,1799411065754349,1,'"INFO launched queued_resume-1"');
INSERT INTO "deferral_log" VALUES(60,36,1799411065798392,1,'"INFO launched pending_defer_timeout-1"');
INSERT INTO "deferral_log" VALUES(61,37,1799411065832210,1,'"INFO launched pending_execution_timeout-1"');
INSERT INTO "deferral_log" VALUES(62,32,1799411065886258,1,'"INFO watching pending_trigger_failure"');
INSERT INTO "deferral_log" VALUES(63,32,1799411065937706,1,'"ERROR the trigger tests.released.operators.FileContentTrigger failed: ConnectionError: the job service is unavailable"');
INSERT INTO "deferral_log" VALUES(64,32,1799411065937706,1,'"Traceback (most recent call last):"');
INSERT INTO "deferral_log" VALUES(65,32,1799411065937706,1,'"  File \"/app/tests/released/operators.py\", line 107, in run"');
INSERT INTO "deferral_log" VALUES(66,32,1799411065937706,1,'"    raise ConnectionError(\"the job service is unavailable\")"');
INSERT INTO "deferral_log" VALUES(67,32,1799411065937706,1,'"ConnectionError: the job service is unavailable"');
CREATE TABLE deferral_pool (
	name TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "deferral_pool" VALUES('warehouse',1);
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
INSERT INTO "deferral_process" VALUES(136498088971501,1799411071878727,1799411071904459,60000000,32,1,'scheduler','host:19470','["deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.FileTrigger", "deferral.triggers.HttpTrigger", "deferral.triggers.SignalTrigger", "deferral.triggers.TimeDeltaTrigger", "deferral.triggers.polling.PollingTrigger", "tests.released.operators.BlockingCleanupJob", "tests.released.operators.BlockingExecuteJob", "tests.released.operators.BlockingResumeJob", "tests.released.operators.CrashingKillJob", "tests.released.operators.FailingJob", "tests.released.operators.FailingKillJob", "tests.released.operators.FileContentTrigger", "tests.released.operators.FileSensor", "tests.released.operators.FileSizeTrigger", "tests.released.operators.Job", "tests.released.operators.Reservation", "tests.released.operators.ReturnCodecValues", "tests.released.operators.ReturnUpstream", "tests.released.operators.Skip", "tests.released.operators.StatefulJob"]','["celery"]','{"counters": [["celery_messages_sent", {}, 0], ["celery_send_failures", {}, 0], ["celery_messages_lost", {}, 0], ["celery_revoke_failures", {}, 0], ["heartbeats", {}, 1], ["transitions", {"state": "queued"}, 1]], "histograms": {}}');
INSERT INTO "deferral_process" VALUES(1913424216583173,1799411061699721,1799411064009888,60000000,32,1,'scheduler','host:19232','["deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.FileTrigger", "deferral.triggers.HttpTrigger", "deferral.triggers.SignalTrigger", "deferral.triggers.TimeDeltaTrigger", "deferral.triggers.polling.PollingTrigger", "tests.released.operators.BlockingCleanupJob", "tests.released.operators.BlockingExecuteJob", "tests.released.operators.BlockingResumeJob", "tests.released.operators.CrashingKillJob", "tests.released.operators.FailingJob", "tests.released.operators.FailingKillJob", "tests.released.operators.FileContentTrigger", "tests.released.operators.FileSensor", "tests.released.operators.FileSizeTrigger", "tests.released.operators.Job", "tests.released.operators.Reservation", "tests.released.operators.ReturnCodecValues", "tests.released.operators.ReturnUpstream", "tests.released.operators.Skip", "tests.released.operators.StatefulJob"]','[]','{"counters": [["heartbeats", {}, 4], ["transitions", {"state": "running"}, 22], ["transitions", {"state": "deferred"}, 14], ["transitions", {"state": "success"}, 2], ["transitions", {"state": "skipped"}, 1], ["transitions", {"state": "up_for_retry"}, 2], ["transitions", {"state": "scheduled"}, 3], ["transitions", {"state": "failed"}, 1], ["timeouts", {"reason": "execution_timeout"}, 1], ["stops", {"tier": "stop_step", "reason": "execution_timeout"}, 1], ["transitions", {"state": "timed_out"}, 1], ["stops", {"tier": "stop_step", "reason": "cancelled"}, 2], ["transitions", {"state": "aborted"}, 2]], "histograms": {"deadline_lateness_seconds": [0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0.500252], "timeout_step_lateness_seconds": [0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0.500252]}}');
INSERT INTO "deferral_process" VALUES(3492367883218726,1799411061791481,1799411061802399,60000000,100000,1,'triggerer','host:19234','["deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.FileTrigger", "deferral.triggers.HttpTrigger", "deferral.triggers.SignalTrigger", "deferral.triggers.TimeDeltaTrigger", "deferral.triggers.polling.PollingTrigger", "tests.released.operators.BlockingCleanupJob", "tests.released.operators.BlockingExecuteJob", "tests.released.operators.BlockingResumeJob", "tests.released.operators.CrashingKillJob", "tests.released.operators.FailingJob", "tests.released.operators.FailingKillJob", "tests.released.operators.FileContentTrigger", "tests.released.operators.FileSensor", "tests.released.operators.FileSizeTrigger", "tests.released.operators.Job", "tests.released.operators.Reservation", "tests.released.operators.ReturnCodecValues", "tests.released.operators.ReturnUpstream", "tests.released.operators.Skip", "tests.released.operators.StatefulJob"]','[]','{"counters": [["heartbeats", {}, 1]], "histograms": {}}');
CREATE TABLE deferral_progress (
	task INTEGER NOT NULL, 
	batch BIGINT NOT NULL, 
	PRIMARY KEY (task)
);
INSERT INTO "deferral_progress" VALUES(4,15);
INSERT INTO "deferral_progress" VALUES(18,60);
INSERT INTO "deferral_progress" VALUES(23,67);
INSERT INTO "deferral_progress" VALUES(25,72);
INSERT INTO "deferral_progress" VALUES(26,75);
INSERT INTO "deferral_progress" VALUES(27,81);
INSERT INTO "deferral_progress" VALUES(28,87);
INSERT INTO "deferral_progress" VALUES(29,92);
CREATE TABLE deferral_run (
	name TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	ids TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "deferral_run" VALUES('nightly',1799411063726315,'[19,20,21,22]');
CREATE TABLE deferral_signal (
	id INTEGER NOT NULL, 
	task BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	payload TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "deferral_signal" VALUES(1,18,1799411063718366,'buffered','{"json":[null,true,1180591620717411303424,1.5,NaN,-Infinity,"\u00e9\u0000\ud800''\\"],"tuple":{"$":"tuple","v":[1,{"$":"tuple","v":[2]}]},"set":{"$":"set","v":[1,2]},"frozenset":{"$":"frozenset","v":["a"]},"dict":{"$":"dict","v":[[1,"$"],["integer key","tag key"]]},"datetime":{"$":"datetime","v":[[2025,10,26,2,30,0,0],1,"Europe/Paris"]},"offset_datetime":{"$":"datetime","v":[[2025,1,2,0,0,0,0],0,-10800.0]},"naive_datetime":{"$":"datetime","v":[[2025,1,2,3,4,5,6],0,null]},"date":{"$":"date","v":[2025,1,2]},"time":{"$":"time","v":[[3,4,5,6],0,null]},"timedelta":{"$":"timedelta","v":[-1,0,7]},"decimal":{"$":"decimal","v":"1.10"},"uuid":{"$":"uuid","v":"00000000-0000-0000-0000-000000000007"},"bytes":{"$":"bytes","v":"AP8="},"bytearray":{"$":"bytearray","v":"AQ=="},"path":{"$":"path","v":"reports/a.csv"},"posix_path":{"$":"posix_path","v":"reports/b.csv"},"windows_path":{"$":"windows_path","v":"C:\\reports"},"pendulum_datetime":{"$":"pendulum_datetime","v":[[2025,6,1,12,0,0,0],1,"Asia/Tokyo"]},"pendulum_date":{"$":"pendulum_date","v":[2025,6,1]},"pendulum_time":{"$":"pendulum_time","v":[[12,30,0,0],0,null]},"pendulum_duration":{"$":"pendulum_duration","v":[1,2,10,3,0]},"enum":{"$":"enum","c":"tests.released.operators:Region","v":"eu"},"dataclass":{"$":"dataclass","c":"tests.released.operators:JobHandle","v":{"job_id":"job","region":{"$":"enum","c":"tests.released.operators:Region","v":"eu"}}},"state":{"$":"enum","c":"deferral.model.states:State","v":"deferred"},"task_error":{"$":"dataclass","c":"deferral.model.errors:TaskError","v":{"type":"ValueError","message":"message","traceback":"traceback"}},"unreadable":{"$":"dataclass","c":"deferral.model.codec:Unreadable","v":{"why":"reason","value":1}}}');
CREATE TABLE deferral_subscriber (
	task BIGINT NOT NULL, 
	principal TEXT NOT NULL, 
	tab TEXT NOT NULL, 
	PRIMARY KEY (task, principal, tab)
)
 WITHOUT ROWID

;
INSERT INTO "deferral_subscriber" VALUES(2,'alice','');
INSERT INTO "deferral_subscriber" VALUES(15,'alice','');
INSERT INTO "deferral_subscriber" VALUES(19,'alice','');
INSERT INTO "deferral_subscriber" VALUES(20,'alice','');
INSERT INTO "deferral_subscriber" VALUES(21,'alice','');
INSERT INTO "deferral_subscriber" VALUES(22,'alice','');
INSERT INTO "deferral_subscriber" VALUES(15,'alice','tab-1');
INSERT INTO "deferral_subscriber" VALUES(15,'bob','');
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
INSERT INTO "deferral_task" VALUES(1,1799411060423942,1799411061741707,1799411061702817,NULL,3492367883218726,1799411061702814,1799411061702814,NULL,NULL,NULL,NULL,NULL,0,3,1,0,0,0,0,83,0,0,0,0,0,'deferred','orphaned_wait','tests.released.operators.Job','default',NULL,NULL,NULL,NULL,NULL,NULL,'collect_result','tests.released.operators.FileContentTrigger',NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"trigger":"coroutine","trigger_kwargs":{"path":"done.txt","interval":600},"task_id":"orphaned_wait"}',NULL,NULL,'[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"orphaned_wait-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]','{"path":"done.txt","interval":600}',NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(2,1799411061998675,1799411061998675,1799411062017768,NULL,NULL,1799411062017766,1799411062017766,1799411062023930,NULL,NULL,NULL,NULL,0,3,1,0,0,0,0,0,0,0,0,0,0,'success','success','tests.released.operators.ReturnCodecValues','default',NULL,'reused-key',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"success"}',NULL,NULL,NULL,NULL,'{"json":[null,true,1180591620717411303424,1.5,NaN,-Infinity,"\u00e9\u0000\ud800''\\"],"tuple":{"$":"tuple","v":[1,{"$":"tuple","v":[2]}]},"set":{"$":"set","v":[1,2]},"frozenset":{"$":"frozenset","v":["a"]},"dict":{"$":"dict","v":[[1,"$"],["integer key","tag key"]]},"datetime":{"$":"datetime","v":[[2025,10,26,2,30,0,0],1,"Europe/Paris"]},"offset_datetime":{"$":"datetime","v":[[2025,1,2,0,0,0,0],0,-10800.0]},"naive_datetime":{"$":"datetime","v":[[2025,1,2,3,4,5,6],0,null]},"date":{"$":"date","v":[2025,1,2]},"time":{"$":"time","v":[[3,4,5,6],0,null]},"timedelta":{"$":"timedelta","v":[-1,0,7]},"decimal":{"$":"decimal","v":"1.10"},"uuid":{"$":"uuid","v":"00000000-0000-0000-0000-000000000007"},"bytes":{"$":"bytes","v":"AP8="},"bytearray":{"$":"bytearray","v":"AQ=="},"path":{"$":"path","v":"reports/a.csv"},"posix_path":{"$":"posix_path","v":"reports/b.csv"},"windows_path":{"$":"windows_path","v":"C:\\reports"},"pendulum_datetime":{"$":"pendulum_datetime","v":[[2025,6,1,12,0,0,0],1,"Asia/Tokyo"]},"pendulum_date":{"$":"pendulum_date","v":[2025,6,1]},"pendulum_time":{"$":"pendulum_time","v":[[12,30,0,0],0,null]},"pendulum_duration":{"$":"pendulum_duration","v":[1,2,10,3,0]},"enum":{"$":"enum","c":"tests.released.operators:Region","v":"eu"},"dataclass":{"$":"dataclass","c":"tests.released.operators:JobHandle","v":{"job_id":"job","region":{"$":"enum","c":"tests.released.operators:Region","v":"eu"}}},"state":{"$":"enum","c":"deferral.model.states:State","v":"deferred"},"task_error":{"$":"dataclass","c":"deferral.model.errors:TaskError","v":{"type":"ValueError","message":"message","traceback":"traceback"}},"unreadable":{"$":"dataclass","c":"deferral.model.codec:Unreadable","v":{"why":"reason","value":1}}}',NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(3,1799411062029985,1799411062029985,1799411062038287,NULL,NULL,1799411062038285,1799411062038285,1799411062042071,NULL,NULL,NULL,NULL,0,3,1,0,0,0,0,47,0,0,0,0,0,'skipped','skipped','tests.released.operators.Skip','default',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"skipped"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(4,1799411062044072,1799411062062170,1799411062062172,NULL,NULL,1799411062062170,1799411062045580,1799411062069393,NULL,NULL,NULL,NULL,0,6,2,1,0,0,0,245,1,0,0,0,0,'failed','failed','tests.released.operators.FailingJob','default',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":1,"retry_delay":0,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"failed","failure_count":2,"retries":1,"retry_delay":0}',NULL,NULL,NULL,NULL,NULL,'["ConnectionError", "status 503", "Traceback (most recent call last):\n  File \"/app/tests/released/operators.py\", line 226, in execute\n    raise ConnectionError(\"status 503\")\nConnectionError: status 503\n"]',NULL,'{"failed_try":2}');
INSERT INTO "deferral_task" VALUES(5,1799411062082479,0,1,NULL,NULL,NULL,NULL,1799411062082479,NULL,NULL,NULL,NULL,0,1,1,0,0,0,0,0,0,1,0,1,0,'upstream_failed','upstream_failed','tests.released.operators.ReturnUpstream','default',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"upstream_failed"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(6,1799411062090373,1799411062591484,1799411063091738,NULL,NULL,1799411062091484,1799411062091484,1799411063103309,NULL,NULL,NULL,NULL,0,6,1,0,0,0,0,89,0,0,0,0,0,'timed_out','timed_out','tests.released.operators.Job','default',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'execution_timeout','execution_timeout',NULL,'{"execution_timeout":500000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"timed_out","execution_timeout":0.5}',NULL,NULL,NULL,NULL,NULL,'["TaskTimeout", "the try passed its execution_timeout", ""]',NULL,NULL);
INSERT INTO "deferral_task" VALUES(7,1799411063143915,1799411063186161,1799411063201602,NULL,NULL,1799411063161671,1799411063161671,1799411063218607,NULL,NULL,NULL,NULL,0,5,1,0,0,0,0,79,0,0,0,0,0,'aborted','aborted','tests.released.operators.Job','default',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'cancelled',NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"aborted"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(8,1799411063228541,1799411063269908,1799411063281714,NULL,NULL,1799411063241710,1799411063241710,1799411063295064,NULL,NULL,NULL,NULL,0,5,1,0,0,0,1,684,0,0,0,0,0,'aborted','cleanup_incomplete','tests.released.operators.FailingKillJob','default',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'cancelled',NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"cleanup_incomplete"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(9,1799411063312407,1799411063342800,1799411063321416,NULL,NULL,1799411063321414,1799411063321414,NULL,1799414663342226,1799497463321414,NULL,NULL,0,3,1,0,0,0,0,42,0,0,0,0,0,'deferred','time_delta','tests.released.operators.Job','default',NULL,NULL,NULL,NULL,NULL,NULL,'collect_result','deferral.triggers.TimeDeltaTrigger',NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"trigger":"time_delta","trigger_kwargs":{"delta":{"$":"timedelta","v":[0,3600,0]}},"task_id":"time_delta","execution_timeout":86400}',NULL,'{"$":"datetime","v":[[2027,1,8,13,24,23,342226],0,0.0]}','[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"time_delta-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(10,1799411063355595,1799411063384641,1799411063369664,NULL,NULL,1799411063369662,1799411063369662,NULL,1799414663312120,1799497463369662,NULL,NULL,0,3,1,0,0,0,0,41,0,0,0,0,0,'deferred','date_time','tests.released.operators.Job','default',NULL,NULL,NULL,NULL,NULL,NULL,'collect_result','deferral.triggers.DateTimeTrigger',NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"trigger":"date_time","trigger_kwargs":{"moment":{"$":"datetime","v":[[2027,1,8,13,24,23,312120],0,0.0]}},"task_id":"date_time","execution_timeout":86400}',NULL,'{"$":"datetime","v":[[2027,1,8,13,24,23,312120],0,0.0]}','[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"date_time-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(11,1799411063394388,1799411063431571,1799411063409663,NULL,NULL,1799411063409659,1799411063409659,NULL,NULL,1799497463409659,1799497463409659,NULL,0,3,1,0,0,0,0,36,0,0,0,0,0,'deferred','file','tests.released.operators.Job','default',NULL,NULL,NULL,'4	deferral.triggers.FileTrigger		',NULL,NULL,'collect_result','deferral.triggers.FileTrigger',NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"trigger":"file","trigger_kwargs":{"path":"*.txt","interval":600,"max_errors":2},"task_id":"file","execution_timeout":86400}',NULL,NULL,'[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"file-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]','{"path":"*.txt","interval":600,"max_errors":2}',NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(12,1799411063449752,1799411063478644,1799411063465704,NULL,NULL,1799411063465700,1799411063465700,NULL,NULL,1799497463465700,1799497463465700,NULL,0,3,1,0,0,0,0,36,0,0,0,0,0,'deferred','http','tests.released.operators.Job','default',NULL,NULL,NULL,'4	deferral.triggers.HttpTrigger		',NULL,NULL,'collect_result','deferral.triggers.HttpTrigger',NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"trigger":"http","trigger_kwargs":{"url":"http://jobs.invalid/status","interval":600,"max_errors":2,"method":"POST","headers":{"X-Job":"7"},"statuses":[201],"request_timeout":20},"task_id":"http","execution_timeout":86400}',NULL,NULL,'[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"http-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]','{"url":"http://jobs.invalid/status","interval":600,"max_errors":2,"method":"POST","headers":{"X-Job":"7"},"statuses":[201],"request_timeout":20}',NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(13,1799411063493998,1799411063526165,1799411063507973,NULL,NULL,1799411063507969,1799411063507969,NULL,NULL,1799497463507969,1799497463507969,NULL,0,3,1,0,0,0,0,79,0,0,0,0,0,'deferred','coroutine','tests.released.operators.Job','default',NULL,NULL,NULL,'4	tests.released.operators.FileContentTrigger		',NULL,NULL,'collect_result','tests.released.operators.FileContentTrigger',NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"trigger":"coroutine","trigger_kwargs":{"path":"done.txt","interval":600},"task_id":"coroutine","execution_timeout":86400}',NULL,NULL,'[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"coroutine-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]','{"path":"done.txt","interval":600}',NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(14,1799411063533800,1799411063562572,1799411063545580,NULL,NULL,1799411063545576,1799411063545576,NULL,NULL,1799497463545576,1799497463545576,NULL,0,3,1,0,0,0,0,39,0,0,0,0,0,'deferred','polling','tests.released.operators.Job','default',NULL,NULL,NULL,'4	tests.released.operators.FileSizeTrigger		',NULL,NULL,'collect_result','tests.released.operators.FileSizeTrigger',NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"trigger":"polling","trigger_kwargs":{"path":"done.txt","interval":600,"max_errors":2},"task_id":"polling","execution_timeout":86400}',NULL,NULL,'[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"polling-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]','{"path":"done.txt","interval":600,"max_errors":2}',NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(15,1799411063577783,1799411063602738,1799411063584616,NULL,NULL,1799411063584614,1799411063584614,NULL,NULL,1799497463602349,1799497463602349,1799497463602329,5,3,1,0,0,0,0,38,0,0,0,0,0,'deferred','signal','tests.released.operators.Job','default','warehouse','active-key',NULL,NULL,'warehouse','active-key','collect_result','deferral.triggers.SignalTrigger','done','trigger_timeout',NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"signal","defer_timeout":86400,"pool":"warehouse","priority":5}',NULL,NULL,'[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"signal-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(16,1799411063627771,1799411063627771,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,1,1,0,0,0,0,0,0,0,0,0,0,'scheduled','pool_full','tests.released.operators.ReturnUpstream','default','warehouse',NULL,NULL,'3	tests.released.operators.ReturnUpstream	default	warehouse',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"pool_full","pool":"warehouse"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(17,1799411063638101,1799411063649676,1799411063641689,NULL,NULL,1799411063641687,1799411063641687,NULL,1799411663645518,1799497463641687,NULL,NULL,0,3,1,0,0,0,0,0,0,0,0,0,0,'deferred','sensor','tests.released.operators.FileSensor','default',NULL,NULL,NULL,NULL,NULL,NULL,'_poke_until_done','deferral.triggers.TimeDeltaTrigger',NULL,'sensor_timeout',NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success","is_sensor":true,"sensor_timeout":86400000000,"soft_fail":true}','{"path":"done.txt","task_id":"sensor","poke_interval":600,"exponential_backoff":true,"max_wait":7200,"timeout":86400,"soft_fail":true}','{"pokes":1}','{"$":"datetime","v":[[2027,1,8,12,34,23,645518],0,0.0]}','[{"poke_count":"1"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(18,1799411063665509,1799411063702220,1799411063671545,NULL,NULL,1799411063671543,1799411063671543,NULL,NULL,1799497463671543,1799497463671543,NULL,0,3,1,0,0,0,0,88,0,0,0,0,0,'deferred','stateful','tests.released.operators.StatefulJob','default',NULL,NULL,NULL,NULL,NULL,NULL,'wait_again','deferral.triggers.SignalTrigger','done','execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"stateful","values":{"json":[null,true,1180591620717411303424,1.5,NaN,-Infinity,"\u00e9\u0000\ud800''\\"],"tuple":{"$":"tuple","v":[1,{"$":"tuple","v":[2]}]},"set":{"$":"set","v":[1,2]},"frozenset":{"$":"frozenset","v":["a"]},"dict":{"$":"dict","v":[[1,"$"],["integer key","tag key"]]},"datetime":{"$":"datetime","v":[[2025,10,26,2,30,0,0],1,"Europe/Paris"]},"offset_datetime":{"$":"datetime","v":[[2025,1,2,0,0,0,0],0,-10800.0]},"naive_datetime":{"$":"datetime","v":[[2025,1,2,3,4,5,6],0,null]},"date":{"$":"date","v":[2025,1,2]},"time":{"$":"time","v":[[3,4,5,6],0,null]},"timedelta":{"$":"timedelta","v":[-1,0,7]},"decimal":{"$":"decimal","v":"1.10"},"uuid":{"$":"uuid","v":"00000000-0000-0000-0000-000000000007"},"bytes":{"$":"bytes","v":"AP8="},"bytearray":{"$":"bytearray","v":"AQ=="},"path":{"$":"path","v":"reports/a.csv"},"posix_path":{"$":"posix_path","v":"reports/b.csv"},"windows_path":{"$":"windows_path","v":"C:\\reports"},"pendulum_datetime":{"$":"pendulum_datetime","v":[[2025,6,1,12,0,0,0],1,"Asia/Tokyo"]},"pendulum_date":{"$":"pendulum_date","v":[2025,6,1]},"pendulum_time":{"$":"pendulum_time","v":[[12,30,0,0],0,null]},"pendulum_duration":{"$":"pendulum_duration","v":[1,2,10,3,0]},"enum":{"$":"enum","c":"tests.released.operators:Region","v":"eu"},"dataclass":{"$":"dataclass","c":"tests.released.operators:JobHandle","v":{"job_id":"job","region":{"$":"enum","c":"tests.released.operators:Region","v":"eu"}}},"state":{"$":"enum","c":"deferral.model.states:State","v":"deferred"},"task_error":{"$":"dataclass","c":"deferral.model.errors:TaskError","v":{"type":"ValueError","message":"message","traceback":"traceback"}},"unreadable":{"$":"dataclass","c":"deferral.model.codec:Unreadable","v":{"why":"reason","value":1}}},"password":"fixture-password","execution_timeout":86400}','{"values":{"json":[null,true,1180591620717411303424,1.5,NaN,-Infinity,"\u00e9\u0000\ud800''\\"],"tuple":{"$":"tuple","v":[1,{"$":"tuple","v":[2]}]},"set":{"$":"set","v":[1,2]},"frozenset":{"$":"frozenset","v":["a"]},"dict":{"$":"dict","v":[[1,"$"],["integer key","tag key"]]},"datetime":{"$":"datetime","v":[[2025,10,26,2,30,0,0],1,"Europe/Paris"]},"offset_datetime":{"$":"datetime","v":[[2025,1,2,0,0,0,0],0,-10800.0]},"naive_datetime":{"$":"datetime","v":[[2025,1,2,3,4,5,6],0,null]},"date":{"$":"date","v":[2025,1,2]},"time":{"$":"time","v":[[3,4,5,6],0,null]},"timedelta":{"$":"timedelta","v":[-1,0,7]},"decimal":{"$":"decimal","v":"1.10"},"uuid":{"$":"uuid","v":"00000000-0000-0000-0000-000000000007"},"bytes":{"$":"bytes","v":"AP8="},"bytearray":{"$":"bytearray","v":"AQ=="},"path":{"$":"path","v":"reports/a.csv"},"posix_path":{"$":"posix_path","v":"reports/b.csv"},"windows_path":{"$":"windows_path","v":"C:\\reports"},"pendulum_datetime":{"$":"pendulum_datetime","v":[[2025,6,1,12,0,0,0],1,"Asia/Tokyo"]},"pendulum_date":{"$":"pendulum_date","v":[2025,6,1]},"pendulum_time":{"$":"pendulum_time","v":[[12,30,0,0],0,null]},"pendulum_duration":{"$":"pendulum_duration","v":[1,2,10,3,0]},"enum":{"$":"enum","c":"tests.released.operators:Region","v":"eu"},"dataclass":{"$":"dataclass","c":"tests.released.operators:JobHandle","v":{"job_id":"job","region":{"$":"enum","c":"tests.released.operators:Region","v":"eu"}}},"state":{"$":"enum","c":"deferral.model.states:State","v":"deferred"},"task_error":{"$":"dataclass","c":"deferral.model.errors:TaskError","v":{"type":"ValueError","message":"message","traceback":"traceback"}},"unreadable":{"$":"dataclass","c":"deferral.model.codec:Unreadable","v":{"why":"reason","value":1}}}}',NULL,'[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"stateful-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}","saved_values":"{\"json\":[null,true,1180591620717411303424,1.5,NaN,-Infinity,\"\\u00e9\\u0000\\ud800''\\\\\"],\"tuple\":{\"$\":\"tuple\",\"v\":[1,{\"$\":\"tuple\",\"v\":[2]}]},\"set\":{\"$\":\"set\",\"v\":[1,2]},\"frozenset\":{\"$\":\"frozenset\",\"v\":[\"a\"]},\"dict\":{\"$\":\"dict\",\"v\":[[1,\"$\"],[\"integer key\",\"tag key\"]]},\"datetime\":{\"$\":\"datetime\",\"v\":[[2025,10,26,2,30,0,0],1,\"Europe/Paris\"]},\"offset_datetime\":{\"$\":\"datetime\",\"v\":[[2025,1,2,0,0,0,0],0,-10800.0]},\"naive_datetime\":{\"$\":\"datetime\",\"v\":[[2025,1,2,3,4,5,6],0,null]},\"date\":{\"$\":\"date\",\"v\":[2025,1,2]},\"time\":{\"$\":\"time\",\"v\":[[3,4,5,6],0,null]},\"timedelta\":{\"$\":\"timedelta\",\"v\":[-1,0,7]},\"decimal\":{\"$\":\"decimal\",\"v\":\"1.10\"},\"uuid\":{\"$\":\"uuid\",\"v\":\"00000000-0000-0000-0000-000000000007\"},\"bytes\":{\"$\":\"bytes\",\"v\":\"AP8=\"},\"bytearray\":{\"$\":\"bytearray\",\"v\":\"AQ==\"},\"path\":{\"$\":\"path\",\"v\":\"reports/a.csv\"},\"posix_path\":{\"$\":\"posix_path\",\"v\":\"reports/b.csv\"},\"windows_path\":{\"$\":\"windows_path\",\"v\":\"C:\\\\reports\"},\"pendulum_datetime\":{\"$\":\"pendulum_datetime\",\"v\":[[2025,6,1,12,0,0,0],1,\"Asia/Tokyo\"]},\"pendulum_date\":{\"$\":\"pendulum_date\",\"v\":[2025,6,1]},\"pendulum_time\":{\"$\":\"pendulum_time\",\"v\":[[12,30,0,0],0,null]},\"pendulum_duration\":{\"$\":\"pendulum_duration\",\"v\":[1,2,10,3,0]},\"enum\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"},\"dataclass\":{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"job\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}},\"state\":{\"$\":\"enum\",\"c\":\"deferral.model.states:State\",\"v\":\"deferred\"},\"task_error\":{\"$\":\"dataclass\",\"c\":\"deferral.model.errors:TaskError\",\"v\":{\"type\":\"ValueError\",\"message\":\"message\",\"traceback\":\"traceback\"}},\"unreadable\":{\"$\":\"dataclass\",\"c\":\"deferral.model.codec:Unreadable\",\"v\":{\"why\":\"reason\",\"value\":1}}}","session_token":"\"kept\""},{"cache":"its class lists it in `transient`","api_token":"its name looks like a secret''s; list it in the class''s `keep` to save it","lock":"cannot store it: lock is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses"},["deleted"],[["tests.released.operators.Reservation","{\"handle\":{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"stateful-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}}"]]]',NULL,NULL,NULL,'[3, 10]','{"job_url":"https://jobs.invalid/1","cost":{"$":"decimal","v":"0.25"}}');
INSERT INTO "deferral_task" VALUES(19,1799411063726315,1799411063751001,1799411063735728,NULL,NULL,1799411063735726,1799411063735726,1799411063751001,NULL,NULL,NULL,NULL,0,3,1,0,0,0,0,0,1,0,0,0,0,'success','extract','tests.released.operators.ReturnUpstream','default',NULL,NULL,'nightly',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"extract"}',NULL,NULL,NULL,NULL,'{}',NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(20,1799411063726315,1799411063770349,1799411063751003,NULL,NULL,1799411063751001,1799411063751001,NULL,NULL,NULL,NULL,NULL,0,4,1,0,0,0,0,41,1,1,0,0,0,'deferred','transform','tests.released.operators.Job','default',NULL,NULL,'nightly',NULL,NULL,NULL,'collect_result','deferral.triggers.SignalTrigger','done',NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"transform"}',NULL,NULL,'[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"transform-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(21,1799411063726315,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,1,1,0,0,0,0,0,0,2,1,0,0,'waiting','load','tests.released.operators.ReturnUpstream','default',NULL,NULL,'nightly',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"load"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(22,1799411063726315,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,1,1,0,0,0,0,0,0,1,1,0,0,'waiting','alert','tests.released.operators.ReturnUpstream','default',NULL,NULL,'nightly',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"one_failed"}','{"task_id":"alert","trigger_rule":"one_failed"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(23,1799411063786875,1799411063786875,1799411063805774,NULL,NULL,1799411063805772,1799411063805772,NULL,1799414663815798,NULL,NULL,NULL,0,3,1,1,0,0,0,245,0,0,0,0,0,'up_for_retry','up_for_retry','tests.released.operators.FailingJob','default',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":2,"retry_delay":3600000000,"retry_exponential_backoff":true,"max_retry_delay":5400000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"up_for_retry","failure_count":2,"retries":2,"retry_delay":3600,"retry_exponential_backoff":true,"max_retry_delay":5400.0}',NULL,NULL,NULL,NULL,NULL,'["ConnectionError", "status 503", "Traceback (most recent call last):\n  File \"/app/tests/released/operators.py\", line 226, in execute\n    raise ConnectionError(\"status 503\")\nConnectionError: status 503\n"]',NULL,'{"failed_try":1}');
INSERT INTO "deferral_task" VALUES(24,1799411063832433,1799411063832433,1,1799414663832217,NULL,NULL,NULL,NULL,1799414663832217,NULL,NULL,NULL,0,1,1,0,0,0,0,0,0,0,0,0,0,'scheduled','start_at','tests.released.operators.ReturnUpstream','default',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"start_at"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(25,1799411063841927,1799411063841927,1799411063849641,NULL,1913424216583173,1799411063849640,1799411063849640,NULL,NULL,NULL,NULL,NULL,0,2,1,0,0,0,0,39,0,0,0,0,0,'running','running','tests.released.operators.BlockingExecuteJob','default',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":1,"retry_delay":0,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"running","retries":1,"retry_delay":0}',NULL,NULL,'[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"running-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,'{"blocked":true}');
INSERT INTO "deferral_task" VALUES(26,1799411064013432,1799411064013432,1799411064021851,NULL,1913424216583173,1799411064021850,1799411064021850,NULL,NULL,NULL,NULL,NULL,0,3,1,0,0,0,0,49,0,0,0,0,0,'aborting','running_cancelled','tests.released.operators.BlockingExecuteJob','default',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'cancelled','cancelled',NULL,NULL,'{"retries":1,"retry_delay":0,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"running_cancelled","retries":1,"retry_delay":0}',NULL,NULL,'[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"running_cancelled-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,'{"blocked":true}');
INSERT INTO "deferral_task" VALUES(27,1799411064184109,1799411064229176,1799411064236121,NULL,1913424216583173,1799411064189678,1799411064189678,NULL,NULL,NULL,NULL,NULL,0,5,1,0,0,0,0,46,0,0,0,0,0,'running','running_resume','tests.released.operators.BlockingResumeJob','default',NULL,NULL,NULL,NULL,NULL,NULL,'collect_result',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"running_resume"}',NULL,'"payload"','[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"running_resume-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,'{"blocked":true}');
INSERT INTO "deferral_task" VALUES(28,1799411064396552,1799411064430044,1799411064433973,NULL,1913424216583173,1799411064401992,1799411064401992,NULL,NULL,NULL,NULL,NULL,0,5,1,0,0,0,0,47,0,0,0,0,0,'running','running_settled','tests.released.operators.BlockingCleanupJob','default',NULL,NULL,NULL,NULL,NULL,NULL,'collect_result',NULL,NULL,NULL,NULL,NULL,NULL,'success','{"retries":0,"retry_delay":30000000,"kill_grace":3600000000,"trigger_rule":"all_success"}','{"task_id":"running_settled","kill_grace":3600}',NULL,'"payload"','[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"running_settled-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,'{"$":"tuple","v":["running_settled-1","payload"]}',NULL,NULL,'{"blocked":true}');
INSERT INTO "deferral_task" VALUES(29,1799411064590018,1799411064629746,1799411064634375,NULL,1913424216583173,1799411064599921,1799411064599921,NULL,NULL,NULL,NULL,NULL,0,4,1,0,0,0,0,88,0,0,0,0,0,'aborting','aborting_settled','tests.released.operators.BlockingCleanupJob','default',NULL,NULL,NULL,NULL,NULL,NULL,'__stop__',NULL,NULL,NULL,'cancelled','cancelled',NULL,'aborted','{"retries":0,"retry_delay":30000000,"kill_grace":3600000000,"trigger_rule":"all_success"}','{"task_id":"aborting_settled","kill_grace":3600}',NULL,NULL,'[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"aborting_settled-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,'{"blocked":true}');
INSERT INTO "deferral_task" VALUES(30,1799411064798090,1799411065362159,1799411065362160,NULL,1913424216583173,1799411064805671,1799411064805671,NULL,NULL,NULL,NULL,NULL,0,6,1,0,1,1,0,245,0,0,0,0,0,'aborting','aborting_in_kill','tests.released.operators.CrashingKillJob','default',NULL,NULL,NULL,NULL,NULL,NULL,'__stop__',NULL,NULL,NULL,NULL,'trigger_timeout','trigger_timeout','timed_out','{"retries":0,"retry_delay":30000000,"kill_grace":3600000000,"trigger_rule":"all_success"}','{"task_id":"aborting_in_kill","defer_timeout":0.5,"kill_grace":3600}',NULL,NULL,'[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"aborting_in_kill-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,'["DeferTimeout", "the trigger did not fire within the timeout given to defer()", ""]',NULL,NULL);
INSERT INTO "deferral_task" VALUES(31,1799411065531601,1799411065943444,1799411065541471,NULL,NULL,1799411065541467,1799411065541467,NULL,NULL,NULL,NULL,NULL,0,4,1,0,0,0,0,88,0,0,0,0,0,'scheduled','pending_event','tests.released.operators.Job','default',NULL,NULL,NULL,'2	tests.released.operators.Job	default	',NULL,NULL,'collect_result',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"trigger":"coroutine","trigger_kwargs":{"path":"pending_event","interval":0.05},"task_id":"pending_event"}',NULL,'"payload"','[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"pending_event-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(32,1799411065591701,1799411065938177,1799411065604263,NULL,NULL,1799411065604259,1799411065604259,NULL,NULL,NULL,NULL,NULL,0,4,1,0,1,0,0,516,0,0,0,0,0,'aborting','pending_trigger_failure','tests.released.operators.Job','default',NULL,NULL,NULL,'0	tests.released.operators.Job	default	',NULL,NULL,'__stop__',NULL,NULL,NULL,NULL,'trigger_failed',NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"trigger":"coroutine","trigger_kwargs":{"path":"pending_trigger_failure","interval":0.05},"task_id":"pending_trigger_failure"}',NULL,NULL,'[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"pending_trigger_failure-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,'["TaskDeferralError", "the trigger tests.released.operators.FileContentTrigger failed: ConnectionError: the job service is unavailable", "Traceback (most recent call last):\n  File \"/app/tests/released/operators.py\", line 107, in run\n    raise ConnectionError(\"the job service is unavailable\")\nConnectionError: the job service is unavailable\n"]',NULL,NULL);
INSERT INTO "deferral_task" VALUES(33,1799411065632598,1799411065904530,1799411065635379,NULL,NULL,1799411065635376,1799411065635376,NULL,NULL,NULL,NULL,NULL,0,4,1,0,1,0,0,46,0,0,0,0,0,'aborting','pending_cancel','tests.released.operators.Job','default',NULL,NULL,NULL,'0	tests.released.operators.Job	default	',NULL,NULL,'__stop__',NULL,NULL,NULL,'cancelled','cancelled',NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"pending_cancel"}',NULL,NULL,'[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"pending_cancel-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(34,1799411065665944,1799411065896818,1799411065673655,NULL,NULL,1799411065673652,1799411065673652,NULL,NULL,NULL,NULL,NULL,0,4,1,0,1,0,0,45,0,0,0,0,0,'aborting','pending_clear','tests.released.operators.Job','default',NULL,NULL,NULL,'0	tests.released.operators.Job	default	',NULL,NULL,'__stop__',NULL,NULL,NULL,'cleared','cleared',NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"pending_clear"}',NULL,NULL,'[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"pending_clear-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(35,1799411065716433,1799411068844052,1799411065725629,NULL,NULL,1799411065725625,1799411065725625,NULL,1799411371898254,NULL,NULL,NULL,0,5,1,0,0,0,0,45,0,0,0,0,0,'queued','queued_resume','tests.released.operators.Job','celery',NULL,NULL,NULL,NULL,NULL,NULL,'collect_result',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"queued_resume","queue":"celery"}',NULL,'"payload"','[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"queued_resume-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(36,1799411065773860,1799411068798055,1799411065779180,NULL,NULL,1799411065779177,1799411065779177,NULL,NULL,1799411068798055,NULL,1799411068798036,0,4,1,0,0,0,0,53,0,0,0,0,0,'scheduled','pending_defer_timeout','tests.released.operators.Job','default',NULL,NULL,NULL,'1	tests.released.operators.Job	default	',NULL,NULL,'__timeout__',NULL,NULL,'trigger_timeout',NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"pending_defer_timeout","defer_timeout":3}',NULL,NULL,'[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"pending_defer_timeout-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(37,1799411065813839,1799411068821622,1799411065821625,NULL,NULL,1799411065821622,1799411065821622,NULL,NULL,1799411068821622,NULL,NULL,0,4,1,0,0,0,0,57,0,0,0,0,0,'scheduled','pending_execution_timeout','tests.released.operators.Job','default',NULL,NULL,NULL,'0	tests.released.operators.Job	default	',NULL,NULL,'__timeout__',NULL,NULL,'execution_timeout',NULL,NULL,NULL,NULL,'{"execution_timeout":3000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"pending_execution_timeout","execution_timeout":3}',NULL,NULL,'[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"pending_execution_timeout-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(38,1799411071915267,1799411071915267,2,NULL,NULL,NULL,NULL,NULL,1799411371920344,NULL,NULL,NULL,0,2,1,0,0,0,0,0,0,0,0,0,0,'queued','queued','tests.released.operators.ReturnUpstream','celery',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"queued","queue":"celery"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(39,1799411071978229,1799411071978229,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,1,1,0,0,0,0,0,0,0,0,0,0,'scheduled','scheduled','tests.released.operators.ReturnUpstream','default',NULL,NULL,NULL,'3	tests.released.operators.ReturnUpstream	default	',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"scheduled"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(40,1799411071981942,1799411071997448,2,NULL,NULL,NULL,NULL,1799411071997448,NULL,NULL,NULL,NULL,0,2,1,0,0,0,0,0,2,0,0,0,0,'aborted','unpropagated_abort','tests.released.operators.ReturnUpstream','default',NULL,NULL,NULL,'5			',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'cancelled',NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"unpropagated_abort"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deferral_task" VALUES(41,1799411071985773,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,1,1,0,0,0,0,0,0,1,1,0,0,'waiting','pending_upstream_failure','tests.released.operators.ReturnUpstream','default',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}','{"task_id":"pending_upstream_failure"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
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
