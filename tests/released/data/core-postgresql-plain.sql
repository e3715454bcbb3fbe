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
INSERT INTO public.deferral_edge VALUES (5, 4, 'failed');
INSERT INTO public.deferral_edge VALUES (21, 20, NULL);
INSERT INTO public.deferral_edge VALUES (22, 20, NULL);
INSERT INTO public.deferral_edge VALUES (20, 19, 'success');
INSERT INTO public.deferral_edge VALUES (21, 19, 'success');
INSERT INTO public.deferral_edge VALUES (41, 40, NULL);
INSERT INTO public.deferral_history VALUES (1, 1799411088202760, 726, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (1, 1799411092014317, 731, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (1, 1799411092044217, 734, NULL, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (2, 1799411092246743, 737, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (2, 1799411092251176, 738, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (2, 1799411092266049, 739, NULL, 3, 1, 'success', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (3, 1799411092268353, 740, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (3, 1799411092277479, 741, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (3, 1799411092282298, 742, NULL, 3, 1, 'skipped', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (4, 1799411092288789, 743, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (4, 1799411092289910, 744, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (4, 1799411092317555, 747, NULL, 3, 1, 'up_for_retry', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (4, 1799411092322575, 748, NULL, 4, 2, 'scheduled', 'scheduler@host:19961', NULL, 'retry');
INSERT INTO public.deferral_history VALUES (4, 1799411092322575, 748, NULL, 5, 2, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (4, 1799411092340727, 750, NULL, 6, 2, 'failed', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (5, 1799411092378279, 751, NULL, 1, 1, 'upstream_failed', 'client@host:19184', NULL, 'trigger_rule');
INSERT INTO public.deferral_history VALUES (6, 1799411092390184, 752, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (6, 1799411092391043, 753, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (6, 1799411092395831, 755, 1799411092891043, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (6, 1799411093391252, 756, 1799411092891043, 4, 1, 'scheduled', 'scheduler@host:19961', '__timeout__', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (6, 1799411093391252, 756, 1799411092891043, 5, 1, 'running', 'scheduler@host:19961', '__timeout__', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (6, 1799411093417714, 758, NULL, 6, 1, 'timed_out', 'scheduler@host:19961', NULL, 'execution_timeout');
INSERT INTO public.deferral_history VALUES (7, 1799411093431638, 759, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (7, 1799411093441731, 760, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (7, 1799411093466226, 762, NULL, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (7, 1799411093478422, 763, NULL, 4, 1, 'aborting', 'client@host:19184', '__stop__', 'cancelled');
INSERT INTO public.deferral_history VALUES (7, 1799411093501827, 766, NULL, 5, 1, 'aborted', 'scheduler@host:19961', NULL, 'cancelled');
INSERT INTO public.deferral_history VALUES (8, 1799411093505509, 767, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (8, 1799411093513262, 768, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (8, 1799411093568309, 770, NULL, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (8, 1799411093577621, 771, NULL, 4, 1, 'aborting', 'client@host:19184', '__stop__', 'cancelled');
INSERT INTO public.deferral_history VALUES (8, 1799411093597584, 774, NULL, 5, 1, 'aborted', 'scheduler@host:19961', NULL, 'cancelled');
INSERT INTO public.deferral_history VALUES (9, 1799411093610012, 775, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (9, 1799411093613709, 776, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (9, 1799411093617229, 778, 1799497493613709, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (10, 1799411093629744, 779, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (10, 1799411093634387, 780, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (10, 1799411093651535, 782, 1799497493634387, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (11, 1799411093657433, 783, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (11, 1799411093661863, 784, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (11, 1799411093671106, 786, 1799497493661863, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (12, 1799411093682085, 787, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (12, 1799411093684681, 788, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (12, 1799411093696634, 790, 1799497493684681, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (13, 1799411093705877, 791, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (13, 1799411093713834, 792, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (13, 1799411093727579, 794, 1799497493713834, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (14, 1799411093737233, 795, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (14, 1799411093741739, 796, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (14, 1799411093748607, 798, 1799497493741739, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (15, 1799411093755010, 800, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (15, 1799411093758860, 801, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (15, 1799411093776171, 804, 1799497493775751, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', 'trigger_timeout');
INSERT INTO public.deferral_history VALUES (16, 1799411093797664, 806, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (17, 1799411093806531, 807, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (17, 1799411093809994, 808, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (17, 1799411093816538, 809, 1799497493809994, 3, 1, 'deferred', 'scheduler@host:19961', '_poke_until_done', 'sensor_timeout');
INSERT INTO public.deferral_history VALUES (18, 1799411093826469, 810, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (18, 1799411093841797, 811, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (18, 1799411093871562, 814, 1799497493841797, 3, 1, 'deferred', 'scheduler@host:19961', 'wait_again', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (19, 1799411093885407, 816, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (20, 1799411093885407, 816, NULL, 1, 1, 'waiting', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (21, 1799411093885407, 816, NULL, 1, 1, 'waiting', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (22, 1799411093885407, 816, NULL, 1, 1, 'waiting', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (19, 1799411093891181, 817, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (19, 1799411093898021, 818, NULL, 3, 1, 'success', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (20, 1799411093898021, 818, NULL, 2, 1, 'scheduled', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (20, 1799411093898021, 818, NULL, 3, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (20, 1799411093917249, 820, NULL, 4, 1, 'deferred', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (23, 1799411093926404, 821, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (23, 1799411093927421, 822, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (23, 1799411093950036, 824, NULL, 3, 1, 'up_for_retry', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (24, 1799411093961215, 825, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (25, 1799411093963538, 826, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (25, 1799411093967877, 827, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (26, 1799411094122970, 832, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (27, 1799411094273243, 836, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (27, 1799411094289173, 838, NULL, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (27, 1799411094311159, 840, NULL, 5, 1, 'running', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (28, 1799411094455133, 843, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (28, 1799411094508664, 845, NULL, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (28, 1799411094546751, 847, NULL, 5, 1, 'running', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (29, 1799411094737742, 851, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (29, 1799411094801944, 853, NULL, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (30, 1799411094962605, 859, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (30, 1799411095015248, 861, 1799411095514706, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', 'trigger_timeout');
INSERT INTO public.deferral_history VALUES (30, 1799411096014981, 862, 1799411095514706, 4, 1, 'scheduled', 'scheduler@host:19961', '__timeout__', 'trigger_timeout');
INSERT INTO public.deferral_history VALUES (30, 1799411096014981, 862, 1799411095514706, 5, 1, 'running', 'scheduler@host:19961', '__timeout__', 'trigger_timeout');
INSERT INTO public.deferral_history VALUES (30, 1799411096050273, 864, NULL, 6, 1, 'aborting', 'scheduler@host:19961', '__stop__', 'trigger_timeout');
INSERT INTO public.deferral_history VALUES (31, 1799411096237718, 871, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (31, 1799411096265701, 873, NULL, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (32, 1799411096279671, 875, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (32, 1799411096294748, 877, NULL, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (33, 1799411096300096, 880, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (33, 1799411096325993, 882, NULL, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (34, 1799411096346002, 884, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (34, 1799411096357680, 886, NULL, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (35, 1799411096381972, 888, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (35, 1799411096385725, 890, NULL, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (36, 1799411096401843, 892, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (36, 1799411096421861, 894, 1799411099413635, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', 'trigger_timeout');
INSERT INTO public.deferral_history VALUES (37, 1799411096424478, 896, NULL, 2, 1, 'running', 'scheduler@host:19961', NULL, NULL);
INSERT INTO public.deferral_history VALUES (37, 1799411096443682, 898, 1799411099424478, 3, 1, 'deferred', 'scheduler@host:19961', 'collect_result', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (26, 1799411094121832, 831, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (27, 1799411094261880, 835, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (27, 1799411094308668, 839, NULL, 4, 1, 'scheduled', 'client@host:19184', 'collect_result', 'signal');
INSERT INTO public.deferral_history VALUES (28, 1799411094453980, 842, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (28, 1799411094537720, 846, NULL, 4, 1, 'scheduled', 'client@host:19184', 'collect_result', 'signal');
INSERT INTO public.deferral_history VALUES (29, 1799411094729819, 850, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (29, 1799411094826753, 854, NULL, 4, 1, 'aborting', 'client@host:19184', '__stop__', 'cancelled');
INSERT INTO public.deferral_history VALUES (30, 1799411094961620, 858, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (31, 1799411096222241, 870, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (32, 1799411096278510, 874, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (33, 1799411096299254, 879, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (34, 1799411096333038, 883, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (35, 1799411096372617, 887, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (36, 1799411096400820, 891, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (37, 1799411096423436, 895, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (34, 1799411096545866, 900, NULL, 4, 1, 'aborting', 'client@host:19184', '__stop__', 'cleared');
INSERT INTO public.deferral_history VALUES (33, 1799411096548144, 901, NULL, 4, 1, 'aborting', 'client@host:19184', '__stop__', 'cancelled');
INSERT INTO public.deferral_history VALUES (26, 1799411096555848, 902, NULL, 3, 1, 'aborting', 'client@host:19184', NULL, 'cancelled');
INSERT INTO public.deferral_history VALUES (32, 1799411096579264, 903, NULL, 4, 1, 'aborting', 'triggerer@host:20040', '__stop__', 'trigger_failed');
INSERT INTO public.deferral_history VALUES (31, 1799411096591895, 904, NULL, 4, 1, 'scheduled', 'triggerer@host:20040', 'collect_result', 'event');
INSERT INTO public.deferral_history VALUES (36, 1799411099413980, 906, 1799411099413635, 4, 1, 'scheduled', 'triggerer@host:20040', '__timeout__', 'trigger_timeout');
INSERT INTO public.deferral_history VALUES (37, 1799411099424848, 907, 1799411099424478, 4, 1, 'scheduled', 'triggerer@host:20040', '__timeout__', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (35, 1799411099478644, 908, NULL, 4, 1, 'scheduled', 'client@host:19184', 'collect_result', 'signal');
INSERT INTO public.deferral_history VALUES (35, 1799411101016920, 912, NULL, 5, 1, 'queued', 'scheduler@host:20172', 'collect_result', NULL);
INSERT INTO public.deferral_history VALUES (38, 1799411101030740, 914, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (38, 1799411101035680, 915, NULL, 2, 1, 'queued', 'scheduler@host:20172', NULL, NULL);
INSERT INTO public.deferral_history VALUES (39, 1799411101077620, 916, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (40, 1799411101085537, 917, NULL, 1, 1, 'scheduled', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (41, 1799411101086764, 918, NULL, 1, 1, 'waiting', 'client@host:19184', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (40, 1799411101089164, 919, NULL, 2, 1, 'aborted', 'client@host:19184', NULL, 'cancelled');
INSERT INTO public.deferral_log VALUES (1, 1, 1799411092044027, 1, '"INFO launched orphaned_wait-1"');
INSERT INTO public.deferral_log VALUES (2, 1, 1799411092073098, 1, '"INFO watching done.txt"');
INSERT INTO public.deferral_log VALUES (3, 3, 1799411092282171, 1, '"INFO TaskSkipped: no input rows"');
INSERT INTO public.deferral_log VALUES (4, 4, 1799411092309670, 1, '"ERROR Traceback (most recent call last):"');
INSERT INTO public.deferral_log VALUES (5, 4, 1799411092309670, 1, '"  File \"/app/tests/released/operators.py\", line 226, in execute"');
INSERT INTO public.deferral_log VALUES (6, 4, 1799411092309670, 1, '"    raise ConnectionError(\"status 503\")"');
INSERT INTO public.deferral_log VALUES (7, 4, 1799411092309670, 1, '"ConnectionError: status 503"');
INSERT INTO public.deferral_log VALUES (8, 4, 1799411092338642, 2, '"ERROR Traceback (most recent call last):"');
INSERT INTO public.deferral_log VALUES (9, 4, 1799411092338642, 2, '"  File \"/app/tests/released/operators.py\", line 226, in execute"');
INSERT INTO public.deferral_log VALUES (10, 4, 1799411092338642, 2, '"    raise ConnectionError(\"status 503\")"');
INSERT INTO public.deferral_log VALUES (11, 4, 1799411092338642, 2, '"ConnectionError: status 503"');
INSERT INTO public.deferral_log VALUES (12, 6, 1799411092395680, 1, '"INFO launched timed_out-1"');
INSERT INTO public.deferral_log VALUES (13, 6, 1799411093409732, 1, '"INFO stopping: execution_timeout"');
INSERT INTO public.deferral_log VALUES (14, 7, 1799411093466027, 1, '"INFO launched aborted-1"');
INSERT INTO public.deferral_log VALUES (15, 7, 1799411093493797, 1, '"INFO stopping: cancelled"');
INSERT INTO public.deferral_log VALUES (16, 8, 1799411093568127, 1, '"INFO launched cleanup_incomplete-1"');
INSERT INTO public.deferral_log VALUES (17, 8, 1799411093594239, 1, '"INFO stopping: cancelled"');
INSERT INTO public.deferral_log VALUES (18, 8, 1799411093594239, 1, '"ERROR on_kill failed"');
INSERT INTO public.deferral_log VALUES (19, 8, 1799411093594239, 1, '"Traceback (most recent call last):"');
INSERT INTO public.deferral_log VALUES (20, 8, 1799411093594239, 1, '"  File \"/release/deferral/worker/hooks.py\", line 102, in _run"');
INSERT INTO public.deferral_log VALUES (21, 8, 1799411093594239, 1, '"    self._step.call(hook)"');
INSERT INTO public.deferral_log VALUES (22, 8, 1799411093594239, 1, '"    ~~~~~~~~~~~~~~~^^^^^^"');
INSERT INTO public.deferral_log VALUES (23, 8, 1799411093594239, 1, '"  File \"/release/deferral/worker/live.py\", line 154, in call"');
INSERT INTO public.deferral_log VALUES (24, 8, 1799411093594239, 1, '"    result = function(*args)"');
INSERT INTO public.deferral_log VALUES (25, 8, 1799411093594239, 1, '"  File \"/app/tests/released/operators.py\", line 232, in on_kill"');
INSERT INTO public.deferral_log VALUES (26, 8, 1799411093594239, 1, '"    raise ConnectionError(\"the cancel request failed\")"');
INSERT INTO public.deferral_log VALUES (27, 8, 1799411093594239, 1, '"ConnectionError: the cancel request failed"');
INSERT INTO public.deferral_log VALUES (28, 9, 1799411093617096, 1, '"INFO launched time_delta-1"');
INSERT INTO public.deferral_log VALUES (29, 10, 1799411093651422, 1, '"INFO launched date_time-1"');
INSERT INTO public.deferral_log VALUES (30, 11, 1799411093670937, 1, '"INFO launched file-1"');
INSERT INTO public.deferral_log VALUES (31, 12, 1799411093696056, 1, '"INFO launched http-1"');
INSERT INTO public.deferral_log VALUES (32, 13, 1799411093727435, 1, '"INFO launched coroutine-1"');
INSERT INTO public.deferral_log VALUES (33, 14, 1799411093748487, 1, '"INFO launched polling-1"');
INSERT INTO public.deferral_log VALUES (34, 15, 1799411093776026, 1, '"INFO launched signal-1"');
INSERT INTO public.deferral_log VALUES (35, 18, 1799411093861510, 1, '"INFO launched stateful-1"');
INSERT INTO public.deferral_log VALUES (36, 18, 1799411093871405, 1, '"printed: \u00e9, ''quotes'', \\ and 100%"');
INSERT INTO public.deferral_log VALUES (37, 20, 1799411093917113, 1, '"INFO launched transform-1"');
INSERT INTO public.deferral_log VALUES (38, 23, 1799411093935910, 1, '"ERROR Traceback (most recent call last):"');
INSERT INTO public.deferral_log VALUES (39, 23, 1799411093935910, 1, '"  File \"/app/tests/released/operators.py\", line 226, in execute"');
INSERT INTO public.deferral_log VALUES (40, 23, 1799411093935910, 1, '"    raise ConnectionError(\"status 503\")"');
INSERT INTO public.deferral_log VALUES (41, 23, 1799411093935910, 1, '"ConnectionError: status 503"');
INSERT INTO public.deferral_log VALUES (42, 25, 1799411093980695, 1, '"INFO launched running-1"');
INSERT INTO public.deferral_log VALUES (43, 26, 1799411094136222, 1, '"INFO launched running_cancelled-1"');
INSERT INTO public.deferral_log VALUES (44, 27, 1799411094289025, 1, '"INFO launched running_resume-1"');
INSERT INTO public.deferral_log VALUES (45, 28, 1799411094508469, 1, '"INFO launched running_settled-1"');
INSERT INTO public.deferral_log VALUES (46, 29, 1799411094788703, 1, '"INFO launched aborting_settled-1"');
INSERT INTO public.deferral_log VALUES (47, 29, 1799411094845782, 1, '"INFO stopping: cancelled"');
INSERT INTO public.deferral_log VALUES (48, 30, 1799411095014254, 1, '"INFO launched aborting_in_kill-1"');
INSERT INTO public.deferral_log VALUES (49, 30, 1799411096022764, 1, '"INFO stopping: trigger_timeout"');
INSERT INTO public.deferral_log VALUES (50, 30, 1799411096050138, 1, '"WARNING the step''s process exited with status 1"');
INSERT INTO public.deferral_log VALUES (51, 30, 1799411096111118, 1, '"INFO stopping: trigger_timeout"');
INSERT INTO public.deferral_log VALUES (52, 30, 1799411096114516, 1, '"INFO on_kill started again"');
INSERT INTO public.deferral_log VALUES (53, 31, 1799411096265527, 1, '"INFO launched pending_event-1"');
INSERT INTO public.deferral_log VALUES (54, 32, 1799411096294624, 1, '"INFO launched pending_trigger_failure-1"');
INSERT INTO public.deferral_log VALUES (55, 33, 1799411096316155, 1, '"INFO launched pending_cancel-1"');
INSERT INTO public.deferral_log VALUES (56, 34, 1799411096357504, 1, '"INFO launched pending_clear-1"');
INSERT INTO public.deferral_log VALUES (57, 35, 1799411096385604, 1, '"INFO launched queued_resume-1"');
INSERT INTO public.deferral_log VALUES (58, 36, 1799411096421737, 1, '"INFO launched pending_defer_timeout-1"');
INSERT INTO public.deferral_log VALUES (59, 37, 1799411096436064, 1, '"INFO launched pending_execution_timeout-1"');
INSERT INTO public.deferral_log VALUES (60, 13, 1799411096521699, 1, '"INFO watching done.txt"');
INSERT INTO public.deferral_log VALUES (61, 32, 1799411096522525, 1, '"INFO watching pending_trigger_failure"');
INSERT INTO public.deferral_log VALUES (62, 31, 1799411096533845, 1, '"INFO watching pending_event"');
INSERT INTO public.deferral_log VALUES (63, 32, 1799411096578765, 1, '"ERROR the trigger tests.released.operators.FileContentTrigger failed: ConnectionError: the job service is unavailable"');
INSERT INTO public.deferral_log VALUES (64, 32, 1799411096578765, 1, '"Traceback (most recent call last):"');
INSERT INTO public.deferral_log VALUES (65, 32, 1799411096578765, 1, '"  File \"/app/tests/released/operators.py\", line 107, in run"');
INSERT INTO public.deferral_log VALUES (66, 32, 1799411096578765, 1, '"    raise ConnectionError(\"the job service is unavailable\")"');
INSERT INTO public.deferral_log VALUES (67, 32, 1799411096578765, 1, '"ConnectionError: the job service is unavailable"');
INSERT INTO public.deferral_pool VALUES ('warehouse', 1);
INSERT INTO public.deferral_process VALUES (1065129376468910, 1799411091850647, 1799411091997937, 60000000, 100000, 0, 'triggerer', 'host:19964', '["deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.FileTrigger", "deferral.triggers.HttpTrigger", "deferral.triggers.SignalTrigger", "deferral.triggers.TimeDeltaTrigger", "deferral.triggers.polling.PollingTrigger", "tests.released.operators.BlockingCleanupJob", "tests.released.operators.BlockingExecuteJob", "tests.released.operators.BlockingResumeJob", "tests.released.operators.CrashingKillJob", "tests.released.operators.FailingJob", "tests.released.operators.FailingKillJob", "tests.released.operators.FileContentTrigger", "tests.released.operators.FileSensor", "tests.released.operators.FileSizeTrigger", "tests.released.operators.Job", "tests.released.operators.Reservation", "tests.released.operators.ReturnCodecValues", "tests.released.operators.ReturnUpstream", "tests.released.operators.Skip", "tests.released.operators.StatefulJob"]', '[]', '{"counters": [["heartbeats", {}, 2]], "histograms": {}}');
INSERT INTO public.deferral_process VALUES (1238598956312411, 1799411091994299, 1799411096145958, 60000000, 32, 6, 'scheduler', 'host:19961', '["deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.FileTrigger", "deferral.triggers.HttpTrigger", "deferral.triggers.SignalTrigger", "deferral.triggers.TimeDeltaTrigger", "deferral.triggers.polling.PollingTrigger", "tests.released.operators.BlockingCleanupJob", "tests.released.operators.BlockingExecuteJob", "tests.released.operators.BlockingResumeJob", "tests.released.operators.CrashingKillJob", "tests.released.operators.FailingJob", "tests.released.operators.FailingKillJob", "tests.released.operators.FileContentTrigger", "tests.released.operators.FileSensor", "tests.released.operators.FileSizeTrigger", "tests.released.operators.Job", "tests.released.operators.Reservation", "tests.released.operators.ReturnCodecValues", "tests.released.operators.ReturnUpstream", "tests.released.operators.Skip", "tests.released.operators.StatefulJob"]', '[]', '{"counters": [["heartbeats", {}, 4], ["transitions", {"state": "running"}, 30], ["transitions", {"state": "deferred"}, 18], ["transitions", {"state": "success"}, 2], ["transitions", {"state": "skipped"}, 1], ["transitions", {"state": "up_for_retry"}, 2], ["transitions", {"state": "scheduled"}, 4], ["transitions", {"state": "failed"}, 1], ["timeouts", {"reason": "execution_timeout"}, 1], ["stops", {"tier": "stop_step", "reason": "execution_timeout"}, 1], ["transitions", {"state": "timed_out"}, 1], ["stops", {"tier": "stop_step", "reason": "cancelled"}, 2], ["transitions", {"state": "aborted"}, 2], ["timeouts", {"reason": "trigger_timeout"}, 1], ["slots_lost", {}, 1], ["transitions", {"state": "aborting"}, 1]], "histograms": {"deadline_lateness_seconds": [0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 1.0004840000000002], "timeout_step_lateness_seconds": [0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 1.0004840000000002]}}');
INSERT INTO public.deferral_process VALUES (1033134430415632, 1799411101006042, 1799411101025898, 60000000, 32, 1, 'scheduler', 'host:20172', '["deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.FileTrigger", "deferral.triggers.HttpTrigger", "deferral.triggers.SignalTrigger", "deferral.triggers.TimeDeltaTrigger", "deferral.triggers.polling.PollingTrigger", "tests.released.operators.BlockingCleanupJob", "tests.released.operators.BlockingExecuteJob", "tests.released.operators.BlockingResumeJob", "tests.released.operators.CrashingKillJob", "tests.released.operators.FailingJob", "tests.released.operators.FailingKillJob", "tests.released.operators.FileContentTrigger", "tests.released.operators.FileSensor", "tests.released.operators.FileSizeTrigger", "tests.released.operators.Job", "tests.released.operators.Reservation", "tests.released.operators.ReturnCodecValues", "tests.released.operators.ReturnUpstream", "tests.released.operators.Skip", "tests.released.operators.StatefulJob"]', '["celery"]', '{"counters": [["celery_messages_sent", {}, 0], ["celery_send_failures", {}, 0], ["celery_messages_lost", {}, 0], ["celery_revoke_failures", {}, 0], ["heartbeats", {}, 1], ["transitions", {"state": "queued"}, 1]], "histograms": {}}');
INSERT INTO public.deferral_progress VALUES (4, 749);
INSERT INTO public.deferral_progress VALUES (18, 814);
INSERT INTO public.deferral_progress VALUES (23, 823);
INSERT INTO public.deferral_progress VALUES (25, 830);
INSERT INTO public.deferral_progress VALUES (26, 834);
INSERT INTO public.deferral_progress VALUES (27, 841);
INSERT INTO public.deferral_progress VALUES (28, 849);
INSERT INTO public.deferral_progress VALUES (29, 857);
INSERT INTO public.deferral_run VALUES ('nightly', 1799411093885407, '[19,20,21,22]');
INSERT INTO public.deferral_signal VALUES (1, 18, 1799411093884016, 'buffered', '{"json":[null,true,1180591620717411303424,1.5,NaN,-Infinity,"\u00e9\u0000\ud800''\\"],"tuple":{"$":"tuple","v":[1,{"$":"tuple","v":[2]}]},"set":{"$":"set","v":[1,2]},"frozenset":{"$":"frozenset","v":["a"]},"dict":{"$":"dict","v":[[1,"$"],["integer key","tag key"]]},"datetime":{"$":"datetime","v":[[2025,10,26,2,30,0,0],1,"Europe/Paris"]},"offset_datetime":{"$":"datetime","v":[[2025,1,2,0,0,0,0],0,-10800.0]},"naive_datetime":{"$":"datetime","v":[[2025,1,2,3,4,5,6],0,null]},"date":{"$":"date","v":[2025,1,2]},"time":{"$":"time","v":[[3,4,5,6],0,null]},"timedelta":{"$":"timedelta","v":[-1,0,7]},"decimal":{"$":"decimal","v":"1.10"},"uuid":{"$":"uuid","v":"00000000-0000-0000-0000-000000000007"},"bytes":{"$":"bytes","v":"AP8="},"bytearray":{"$":"bytearray","v":"AQ=="},"path":{"$":"path","v":"reports/a.csv"},"posix_path":{"$":"posix_path","v":"reports/b.csv"},"windows_path":{"$":"windows_path","v":"C:\\reports"},"pendulum_datetime":{"$":"pendulum_datetime","v":[[2025,6,1,12,0,0,0],1,"Asia/Tokyo"]},"pendulum_date":{"$":"pendulum_date","v":[2025,6,1]},"pendulum_time":{"$":"pendulum_time","v":[[12,30,0,0],0,null]},"pendulum_duration":{"$":"pendulum_duration","v":[1,2,10,3,0]},"enum":{"$":"enum","c":"tests.released.operators:Region","v":"eu"},"dataclass":{"$":"dataclass","c":"tests.released.operators:JobHandle","v":{"job_id":"job","region":{"$":"enum","c":"tests.released.operators:Region","v":"eu"}}},"state":{"$":"enum","c":"deferral.model.states:State","v":"deferred"},"task_error":{"$":"dataclass","c":"deferral.model.errors:TaskError","v":{"type":"ValueError","message":"message","traceback":"traceback"}},"unreadable":{"$":"dataclass","c":"deferral.model.codec:Unreadable","v":{"why":"reason","value":1}}}');
INSERT INTO public.deferral_subscriber VALUES (2, 'alice', '');
INSERT INTO public.deferral_subscriber VALUES (15, 'alice', '');
INSERT INTO public.deferral_subscriber VALUES (15, 'alice', 'tab-1');
INSERT INTO public.deferral_subscriber VALUES (15, 'bob', '');
INSERT INTO public.deferral_subscriber VALUES (19, 'alice', '');
INSERT INTO public.deferral_subscriber VALUES (20, 'alice', '');
INSERT INTO public.deferral_subscriber VALUES (21, 'alice', '');
INSERT INTO public.deferral_subscriber VALUES (22, 'alice', '');
INSERT INTO public.deferral_task VALUES (1, 1799411088202760, 1799411092044217, 1799411092014320, NULL, 1065129376468910, 1799411092014317, 1799411092014317, NULL, NULL, NULL, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 83, 0, 0, 0, 0, 0, 'deferred', 'orphaned_wait', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 'collect_result', 'tests.released.operators.FileContentTrigger', NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"trigger":"coroutine","trigger_kwargs":{"path":"done.txt","interval":600},"task_id":"orphaned_wait"}', NULL, NULL, '[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"orphaned_wait-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', '{"path":"done.txt","interval":600}', NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (2, 1799411092246743, 1799411092246743, 1799411092251178, NULL, NULL, 1799411092251176, 1799411092251176, 1799411092266049, NULL, NULL, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'success', 'success', 'tests.released.operators.ReturnCodecValues', 'default', NULL, 'reused-key', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"success"}', NULL, NULL, NULL, NULL, '{"json":[null,true,1180591620717411303424,1.5,NaN,-Infinity,"\u00e9\u0000\ud800''\\"],"tuple":{"$":"tuple","v":[1,{"$":"tuple","v":[2]}]},"set":{"$":"set","v":[1,2]},"frozenset":{"$":"frozenset","v":["a"]},"dict":{"$":"dict","v":[[1,"$"],["integer key","tag key"]]},"datetime":{"$":"datetime","v":[[2025,10,26,2,30,0,0],1,"Europe/Paris"]},"offset_datetime":{"$":"datetime","v":[[2025,1,2,0,0,0,0],0,-10800.0]},"naive_datetime":{"$":"datetime","v":[[2025,1,2,3,4,5,6],0,null]},"date":{"$":"date","v":[2025,1,2]},"time":{"$":"time","v":[[3,4,5,6],0,null]},"timedelta":{"$":"timedelta","v":[-1,0,7]},"decimal":{"$":"decimal","v":"1.10"},"uuid":{"$":"uuid","v":"00000000-0000-0000-0000-000000000007"},"bytes":{"$":"bytes","v":"AP8="},"bytearray":{"$":"bytearray","v":"AQ=="},"path":{"$":"path","v":"reports/a.csv"},"posix_path":{"$":"posix_path","v":"reports/b.csv"},"windows_path":{"$":"windows_path","v":"C:\\reports"},"pendulum_datetime":{"$":"pendulum_datetime","v":[[2025,6,1,12,0,0,0],1,"Asia/Tokyo"]},"pendulum_date":{"$":"pendulum_date","v":[2025,6,1]},"pendulum_time":{"$":"pendulum_time","v":[[12,30,0,0],0,null]},"pendulum_duration":{"$":"pendulum_duration","v":[1,2,10,3,0]},"enum":{"$":"enum","c":"tests.released.operators:Region","v":"eu"},"dataclass":{"$":"dataclass","c":"tests.released.operators:JobHandle","v":{"job_id":"job","region":{"$":"enum","c":"tests.released.operators:Region","v":"eu"}}},"state":{"$":"enum","c":"deferral.model.states:State","v":"deferred"},"task_error":{"$":"dataclass","c":"deferral.model.errors:TaskError","v":{"type":"ValueError","message":"message","traceback":"traceback"}},"unreadable":{"$":"dataclass","c":"deferral.model.codec:Unreadable","v":{"why":"reason","value":1}}}', NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (3, 1799411092268353, 1799411092268353, 1799411092277481, NULL, NULL, 1799411092277479, 1799411092277479, 1799411092282298, NULL, NULL, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 47, 0, 0, 0, 0, 0, 'skipped', 'skipped', 'tests.released.operators.Skip', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"skipped"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (4, 1799411092288789, 1799411092322575, 1799411092322577, NULL, NULL, 1799411092322575, 1799411092289910, 1799411092340727, NULL, NULL, NULL, NULL, 0, 6, 2, 1, 0, 0, 0, 245, 1, 0, 0, 0, 0, 'failed', 'failed', 'tests.released.operators.FailingJob', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":1,"retry_delay":0,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"failed","failure_count":2,"retries":1,"retry_delay":0}', NULL, NULL, NULL, NULL, NULL, '["ConnectionError", "status 503", "Traceback (most recent call last):\n  File \"/app/tests/released/operators.py\", line 226, in execute\n    raise ConnectionError(\"status 503\")\nConnectionError: status 503\n"]', NULL, '{"failed_try":2}');
INSERT INTO public.deferral_task VALUES (5, 1799411092378279, 0, 1, NULL, NULL, NULL, NULL, 1799411092378279, NULL, NULL, NULL, NULL, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 'upstream_failed', 'upstream_failed', 'tests.released.operators.ReturnUpstream', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"upstream_failed"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (6, 1799411092390184, 1799411092891043, 1799411093391254, NULL, NULL, 1799411092391043, 1799411092391043, 1799411093417714, NULL, NULL, NULL, NULL, 0, 6, 1, 0, 0, 0, 0, 89, 0, 0, 0, 0, 0, 'timed_out', 'timed_out', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'execution_timeout', 'execution_timeout', NULL, '{"execution_timeout":500000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"timed_out","execution_timeout":0.5}', NULL, NULL, NULL, NULL, NULL, '["TaskTimeout", "the try passed its execution_timeout", ""]', NULL, NULL);
INSERT INTO public.deferral_task VALUES (9, 1799411093610012, 1799411093617229, 1799411093613711, NULL, NULL, 1799411093613709, 1799411093613709, NULL, 1799414693616735, 1799497493613709, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 42, 0, 0, 0, 0, 0, 'deferred', 'time_delta', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 'collect_result', 'deferral.triggers.TimeDeltaTrigger', NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"trigger":"time_delta","trigger_kwargs":{"delta":{"$":"timedelta","v":[0,3600,0]}},"task_id":"time_delta","execution_timeout":86400}', NULL, '{"$":"datetime","v":[[2027,1,8,13,24,53,616735],0,0.0]}', '[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"time_delta-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (7, 1799411093431638, 1799411093478422, 1799411093485669, NULL, NULL, 1799411093441731, 1799411093441731, 1799411093501827, NULL, NULL, NULL, NULL, 0, 5, 1, 0, 0, 0, 0, 79, 0, 0, 0, 0, 0, 'aborted', 'aborted', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'cancelled', NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"aborted"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (8, 1799411093505509, 1799411093577621, 1799411093588335, NULL, NULL, 1799411093513262, 1799411093513262, 1799411093597584, NULL, NULL, NULL, NULL, 0, 5, 1, 0, 0, 0, 1, 684, 0, 0, 0, 0, 0, 'aborted', 'cleanup_incomplete', 'tests.released.operators.FailingKillJob', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'cancelled', NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"cleanup_incomplete"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (10, 1799411093629744, 1799411093651535, 1799411093634389, NULL, NULL, 1799411093634387, 1799411093634387, NULL, 1799414693609783, 1799497493634387, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 41, 0, 0, 0, 0, 0, 'deferred', 'date_time', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 'collect_result', 'deferral.triggers.DateTimeTrigger', NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"trigger":"date_time","trigger_kwargs":{"moment":{"$":"datetime","v":[[2027,1,8,13,24,53,609783],0,0.0]}},"task_id":"date_time","execution_timeout":86400}', NULL, '{"$":"datetime","v":[[2027,1,8,13,24,53,609783],0,0.0]}', '[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"date_time-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (16, 1799411093797664, 1799411093797664, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'scheduled', 'pool_full', 'tests.released.operators.ReturnUpstream', 'default', 'warehouse', NULL, NULL, '3	tests.released.operators.ReturnUpstream	default	warehouse', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"pool_full","pool":"warehouse"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (35, 1799411096372617, 1799411099478644, 1799411096381976, NULL, NULL, 1799411096381972, 1799411096381972, NULL, 1799411401016920, NULL, NULL, NULL, 0, 5, 1, 0, 0, 0, 0, 45, 0, 0, 0, 0, 0, 'queued', 'queued_resume', 'tests.released.operators.Job', 'celery', NULL, NULL, NULL, NULL, NULL, NULL, 'collect_result', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"queued_resume","queue":"celery"}', NULL, '"payload"', '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"queued_resume-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (15, 1799411093755010, 1799411093776171, 1799411093758862, NULL, NULL, 1799411093758860, 1799411093758860, NULL, NULL, 1799497493775751, 1799497493775751, 1799497493775733, 5, 3, 1, 0, 0, 0, 0, 38, 0, 0, 0, 0, 0, 'deferred', 'signal', 'tests.released.operators.Job', 'default', 'warehouse', 'active-key', NULL, NULL, 'warehouse', 'active-key', 'collect_result', 'deferral.triggers.SignalTrigger', 'done', 'trigger_timeout', NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"signal","defer_timeout":86400,"pool":"warehouse","priority":5}', NULL, NULL, '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"signal-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (17, 1799411093806531, 1799411093816538, 1799411093809996, NULL, NULL, 1799411093809994, 1799411093809994, NULL, 1799411693815917, 1799497493809994, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'sensor', 'tests.released.operators.FileSensor', 'default', NULL, NULL, NULL, NULL, NULL, NULL, '_poke_until_done', 'deferral.triggers.TimeDeltaTrigger', NULL, 'sensor_timeout', NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success","is_sensor":true,"sensor_timeout":86400000000,"soft_fail":true}', '{"path":"done.txt","task_id":"sensor","poke_interval":600,"exponential_backoff":true,"max_wait":7200,"timeout":86400,"soft_fail":true}', '{"pokes":1}', '{"$":"datetime","v":[[2027,1,8,12,34,53,815917],0,0.0]}', '[{"poke_count":"1"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (29, 1799411094729819, 1799411094826753, 1799411094838049, NULL, 1238598956312411, 1799411094737742, 1799411094737742, NULL, NULL, NULL, NULL, NULL, 0, 4, 1, 0, 0, 0, 0, 88, 0, 0, 0, 0, 0, 'aborting', 'aborting_settled', 'tests.released.operators.BlockingCleanupJob', 'default', NULL, NULL, NULL, NULL, NULL, NULL, '__stop__', NULL, NULL, NULL, 'cancelled', 'cancelled', NULL, 'aborted', '{"retries":0,"retry_delay":30000000,"kill_grace":3600000000,"trigger_rule":"all_success"}', '{"task_id":"aborting_settled","kill_grace":3600}', NULL, NULL, '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"aborting_settled-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, '{"blocked":true}');
INSERT INTO public.deferral_task VALUES (30, 1799411094961620, 1799411096050273, 1799411096050274, NULL, 1238598956312411, 1799411094962605, 1799411094962605, NULL, NULL, NULL, NULL, NULL, 0, 6, 1, 0, 1, 1, 0, 245, 0, 0, 0, 0, 0, 'aborting', 'aborting_in_kill', 'tests.released.operators.CrashingKillJob', 'default', NULL, NULL, NULL, NULL, NULL, NULL, '__stop__', NULL, NULL, NULL, NULL, 'trigger_timeout', 'trigger_timeout', 'timed_out', '{"retries":0,"retry_delay":30000000,"kill_grace":3600000000,"trigger_rule":"all_success"}', '{"task_id":"aborting_in_kill","defer_timeout":0.5,"kill_grace":3600}', NULL, NULL, '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"aborting_in_kill-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, '["DeferTimeout", "the trigger did not fire within the timeout given to defer()", ""]', NULL, NULL);
INSERT INTO public.deferral_task VALUES (34, 1799411096333038, 1799411096545866, 1799411096346005, NULL, NULL, 1799411096346002, 1799411096346002, NULL, NULL, NULL, NULL, NULL, 0, 4, 1, 0, 1, 0, 0, 45, 0, 0, 0, 0, 0, 'aborting', 'pending_clear', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, '0	tests.released.operators.Job	default	', NULL, NULL, '__stop__', NULL, NULL, NULL, 'cleared', 'cleared', NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"pending_clear"}', NULL, NULL, '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"pending_clear-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (33, 1799411096299254, 1799411096548144, 1799411096300099, NULL, NULL, 1799411096300096, 1799411096300096, NULL, NULL, NULL, NULL, NULL, 0, 4, 1, 0, 1, 0, 0, 46, 0, 0, 0, 0, 0, 'aborting', 'pending_cancel', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, '0	tests.released.operators.Job	default	', NULL, NULL, '__stop__', NULL, NULL, NULL, 'cancelled', 'cancelled', NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"pending_cancel"}', NULL, NULL, '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"pending_cancel-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (26, 1799411094121832, 1799411094121832, 1799411094122971, NULL, 1238598956312411, 1799411094122970, 1799411094122970, NULL, NULL, NULL, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 49, 0, 0, 0, 0, 0, 'aborting', 'running_cancelled', 'tests.released.operators.BlockingExecuteJob', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'cancelled', 'cancelled', NULL, NULL, '{"retries":1,"retry_delay":0,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"running_cancelled","retries":1,"retry_delay":0}', NULL, NULL, '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"running_cancelled-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, '{"blocked":true}');
INSERT INTO public.deferral_task VALUES (38, 1799411101030740, 1799411101030740, 2, NULL, NULL, NULL, NULL, NULL, 1799411401035680, NULL, NULL, NULL, 0, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'queued', 'queued', 'tests.released.operators.ReturnUpstream', 'celery', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"queued","queue":"celery"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (39, 1799411101077620, 1799411101077620, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'scheduled', 'scheduled', 'tests.released.operators.ReturnUpstream', 'default', NULL, NULL, NULL, '3	tests.released.operators.ReturnUpstream	default	', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"scheduled"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (19, 1799411093885407, 1799411093898021, 1799411093891183, NULL, NULL, 1799411093891181, 1799411093891181, 1799411093898021, NULL, NULL, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 'success', 'extract', 'tests.released.operators.ReturnUpstream', 'default', NULL, NULL, 'nightly', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"extract"}', NULL, NULL, NULL, NULL, '{}', NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (18, 1799411093826469, 1799411093871562, 1799411093841799, NULL, NULL, 1799411093841797, 1799411093841797, NULL, NULL, 1799497493841797, 1799497493841797, NULL, 0, 3, 1, 0, 0, 0, 0, 88, 0, 0, 0, 0, 0, 'deferred', 'stateful', 'tests.released.operators.StatefulJob', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 'wait_again', 'deferral.triggers.SignalTrigger', 'done', 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"stateful","values":{"json":[null,true,1180591620717411303424,1.5,NaN,-Infinity,"\u00e9\u0000\ud800''\\"],"tuple":{"$":"tuple","v":[1,{"$":"tuple","v":[2]}]},"set":{"$":"set","v":[1,2]},"frozenset":{"$":"frozenset","v":["a"]},"dict":{"$":"dict","v":[[1,"$"],["integer key","tag key"]]},"datetime":{"$":"datetime","v":[[2025,10,26,2,30,0,0],1,"Europe/Paris"]},"offset_datetime":{"$":"datetime","v":[[2025,1,2,0,0,0,0],0,-10800.0]},"naive_datetime":{"$":"datetime","v":[[2025,1,2,3,4,5,6],0,null]},"date":{"$":"date","v":[2025,1,2]},"time":{"$":"time","v":[[3,4,5,6],0,null]},"timedelta":{"$":"timedelta","v":[-1,0,7]},"decimal":{"$":"decimal","v":"1.10"},"uuid":{"$":"uuid","v":"00000000-0000-0000-0000-000000000007"},"bytes":{"$":"bytes","v":"AP8="},"bytearray":{"$":"bytearray","v":"AQ=="},"path":{"$":"path","v":"reports/a.csv"},"posix_path":{"$":"posix_path","v":"reports/b.csv"},"windows_path":{"$":"windows_path","v":"C:\\reports"},"pendulum_datetime":{"$":"pendulum_datetime","v":[[2025,6,1,12,0,0,0],1,"Asia/Tokyo"]},"pendulum_date":{"$":"pendulum_date","v":[2025,6,1]},"pendulum_time":{"$":"pendulum_time","v":[[12,30,0,0],0,null]},"pendulum_duration":{"$":"pendulum_duration","v":[1,2,10,3,0]},"enum":{"$":"enum","c":"tests.released.operators:Region","v":"eu"},"dataclass":{"$":"dataclass","c":"tests.released.operators:JobHandle","v":{"job_id":"job","region":{"$":"enum","c":"tests.released.operators:Region","v":"eu"}}},"state":{"$":"enum","c":"deferral.model.states:State","v":"deferred"},"task_error":{"$":"dataclass","c":"deferral.model.errors:TaskError","v":{"type":"ValueError","message":"message","traceback":"traceback"}},"unreadable":{"$":"dataclass","c":"deferral.model.codec:Unreadable","v":{"why":"reason","value":1}}},"password":"fixture-password","execution_timeout":86400}', '{"values":{"json":[null,true,1180591620717411303424,1.5,NaN,-Infinity,"\u00e9\u0000\ud800''\\"],"tuple":{"$":"tuple","v":[1,{"$":"tuple","v":[2]}]},"set":{"$":"set","v":[1,2]},"frozenset":{"$":"frozenset","v":["a"]},"dict":{"$":"dict","v":[[1,"$"],["integer key","tag key"]]},"datetime":{"$":"datetime","v":[[2025,10,26,2,30,0,0],1,"Europe/Paris"]},"offset_datetime":{"$":"datetime","v":[[2025,1,2,0,0,0,0],0,-10800.0]},"naive_datetime":{"$":"datetime","v":[[2025,1,2,3,4,5,6],0,null]},"date":{"$":"date","v":[2025,1,2]},"time":{"$":"time","v":[[3,4,5,6],0,null]},"timedelta":{"$":"timedelta","v":[-1,0,7]},"decimal":{"$":"decimal","v":"1.10"},"uuid":{"$":"uuid","v":"00000000-0000-0000-0000-000000000007"},"bytes":{"$":"bytes","v":"AP8="},"bytearray":{"$":"bytearray","v":"AQ=="},"path":{"$":"path","v":"reports/a.csv"},"posix_path":{"$":"posix_path","v":"reports/b.csv"},"windows_path":{"$":"windows_path","v":"C:\\reports"},"pendulum_datetime":{"$":"pendulum_datetime","v":[[2025,6,1,12,0,0,0],1,"Asia/Tokyo"]},"pendulum_date":{"$":"pendulum_date","v":[2025,6,1]},"pendulum_time":{"$":"pendulum_time","v":[[12,30,0,0],0,null]},"pendulum_duration":{"$":"pendulum_duration","v":[1,2,10,3,0]},"enum":{"$":"enum","c":"tests.released.operators:Region","v":"eu"},"dataclass":{"$":"dataclass","c":"tests.released.operators:JobHandle","v":{"job_id":"job","region":{"$":"enum","c":"tests.released.operators:Region","v":"eu"}}},"state":{"$":"enum","c":"deferral.model.states:State","v":"deferred"},"task_error":{"$":"dataclass","c":"deferral.model.errors:TaskError","v":{"type":"ValueError","message":"message","traceback":"traceback"}},"unreadable":{"$":"dataclass","c":"deferral.model.codec:Unreadable","v":{"why":"reason","value":1}}}}', NULL, '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"stateful-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}","saved_values":"{\"json\":[null,true,1180591620717411303424,1.5,NaN,-Infinity,\"\\u00e9\\u0000\\ud800''\\\\\"],\"tuple\":{\"$\":\"tuple\",\"v\":[1,{\"$\":\"tuple\",\"v\":[2]}]},\"set\":{\"$\":\"set\",\"v\":[1,2]},\"frozenset\":{\"$\":\"frozenset\",\"v\":[\"a\"]},\"dict\":{\"$\":\"dict\",\"v\":[[1,\"$\"],[\"integer key\",\"tag key\"]]},\"datetime\":{\"$\":\"datetime\",\"v\":[[2025,10,26,2,30,0,0],1,\"Europe/Paris\"]},\"offset_datetime\":{\"$\":\"datetime\",\"v\":[[2025,1,2,0,0,0,0],0,-10800.0]},\"naive_datetime\":{\"$\":\"datetime\",\"v\":[[2025,1,2,3,4,5,6],0,null]},\"date\":{\"$\":\"date\",\"v\":[2025,1,2]},\"time\":{\"$\":\"time\",\"v\":[[3,4,5,6],0,null]},\"timedelta\":{\"$\":\"timedelta\",\"v\":[-1,0,7]},\"decimal\":{\"$\":\"decimal\",\"v\":\"1.10\"},\"uuid\":{\"$\":\"uuid\",\"v\":\"00000000-0000-0000-0000-000000000007\"},\"bytes\":{\"$\":\"bytes\",\"v\":\"AP8=\"},\"bytearray\":{\"$\":\"bytearray\",\"v\":\"AQ==\"},\"path\":{\"$\":\"path\",\"v\":\"reports/a.csv\"},\"posix_path\":{\"$\":\"posix_path\",\"v\":\"reports/b.csv\"},\"windows_path\":{\"$\":\"windows_path\",\"v\":\"C:\\\\reports\"},\"pendulum_datetime\":{\"$\":\"pendulum_datetime\",\"v\":[[2025,6,1,12,0,0,0],1,\"Asia/Tokyo\"]},\"pendulum_date\":{\"$\":\"pendulum_date\",\"v\":[2025,6,1]},\"pendulum_time\":{\"$\":\"pendulum_time\",\"v\":[[12,30,0,0],0,null]},\"pendulum_duration\":{\"$\":\"pendulum_duration\",\"v\":[1,2,10,3,0]},\"enum\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"},\"dataclass\":{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"job\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}},\"state\":{\"$\":\"enum\",\"c\":\"deferral.model.states:State\",\"v\":\"deferred\"},\"task_error\":{\"$\":\"dataclass\",\"c\":\"deferral.model.errors:TaskError\",\"v\":{\"type\":\"ValueError\",\"message\":\"message\",\"traceback\":\"traceback\"}},\"unreadable\":{\"$\":\"dataclass\",\"c\":\"deferral.model.codec:Unreadable\",\"v\":{\"why\":\"reason\",\"value\":1}}}","session_token":"\"kept\""},{"cache":"its class lists it in `transient`","api_token":"its name looks like a secret''s; list it in the class''s `keep` to save it","lock":"cannot store it: lock is not a storable type; use JSON values, datetimes, Decimal, UUID, bytes, tuples, sets, paths, enums or dataclasses"},["deleted"],[["tests.released.operators.Reservation","{\"handle\":{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"stateful-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}}"]]]', NULL, NULL, NULL, '[3, 10]', '{"job_url":"https://jobs.invalid/1","cost":{"$":"decimal","v":"0.25"}}');
INSERT INTO public.deferral_task VALUES (22, 1799411093885407, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 'waiting', 'alert', 'tests.released.operators.ReturnUpstream', 'default', NULL, NULL, 'nightly', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"one_failed"}', '{"task_id":"alert","trigger_rule":"one_failed"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (21, 1799411093885407, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 1, 1, 0, 0, 0, 0, 0, 0, 2, 1, 0, 0, 'waiting', 'load', 'tests.released.operators.ReturnUpstream', 'default', NULL, NULL, 'nightly', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"load"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (24, 1799411093961215, 1799411093961215, 1, 1799414693961006, NULL, NULL, NULL, NULL, 1799414693961006, NULL, NULL, NULL, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'scheduled', 'start_at', 'tests.released.operators.ReturnUpstream', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"start_at"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (20, 1799411093885407, 1799411093917249, 1799411093898023, NULL, NULL, 1799411093898021, 1799411093898021, NULL, NULL, NULL, NULL, NULL, 0, 4, 1, 0, 0, 0, 0, 41, 1, 1, 0, 0, 0, 'deferred', 'transform', 'tests.released.operators.Job', 'default', NULL, NULL, 'nightly', NULL, NULL, NULL, 'collect_result', 'deferral.triggers.SignalTrigger', 'done', NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"transform"}', NULL, NULL, '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"transform-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (23, 1799411093926404, 1799411093926404, 1799411093927423, NULL, NULL, 1799411093927421, 1799411093927421, NULL, 1799414693950036, NULL, NULL, NULL, 0, 3, 1, 1, 0, 0, 0, 245, 0, 0, 0, 0, 0, 'up_for_retry', 'up_for_retry', 'tests.released.operators.FailingJob', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":2,"retry_delay":3600000000,"retry_exponential_backoff":true,"max_retry_delay":5400000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"up_for_retry","failure_count":2,"retries":2,"retry_delay":3600,"retry_exponential_backoff":true,"max_retry_delay":5400.0}', NULL, NULL, NULL, NULL, NULL, '["ConnectionError", "status 503", "Traceback (most recent call last):\n  File \"/app/tests/released/operators.py\", line 226, in execute\n    raise ConnectionError(\"status 503\")\nConnectionError: status 503\n"]', NULL, '{"failed_try":1}');
INSERT INTO public.deferral_task VALUES (11, 1799411093657433, 1799411093671106, 1799411093661867, NULL, NULL, 1799411093661863, 1799411093661863, NULL, NULL, 1799497493661863, 1799497493661863, NULL, 0, 3, 1, 0, 0, 0, 0, 36, 0, 0, 0, 0, 0, 'deferred', 'file', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, '4	deferral.triggers.FileTrigger		', NULL, NULL, 'collect_result', 'deferral.triggers.FileTrigger', NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"trigger":"file","trigger_kwargs":{"path":"*.txt","interval":600,"max_errors":2},"task_id":"file","execution_timeout":86400}', NULL, NULL, '[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"file-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', '{"path":"*.txt","interval":600,"max_errors":2}', NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (25, 1799411093963538, 1799411093963538, 1799411093967878, NULL, 1238598956312411, 1799411093967877, 1799411093967877, NULL, NULL, NULL, NULL, NULL, 0, 2, 1, 0, 0, 0, 0, 39, 0, 0, 0, 0, 0, 'running', 'running', 'tests.released.operators.BlockingExecuteJob', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":1,"retry_delay":0,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"running","retries":1,"retry_delay":0}', NULL, NULL, '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"running-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, '{"blocked":true}');
INSERT INTO public.deferral_task VALUES (27, 1799411094261880, 1799411094308668, 1799411094311160, NULL, 1238598956312411, 1799411094273243, 1799411094273243, NULL, NULL, NULL, NULL, NULL, 0, 5, 1, 0, 0, 0, 0, 46, 0, 0, 0, 0, 0, 'running', 'running_resume', 'tests.released.operators.BlockingResumeJob', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 'collect_result', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"running_resume"}', NULL, '"payload"', '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"running_resume-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, '{"blocked":true}');
INSERT INTO public.deferral_task VALUES (28, 1799411094453980, 1799411094537720, 1799411094546752, NULL, 1238598956312411, 1799411094455133, 1799411094455133, NULL, NULL, NULL, NULL, NULL, 0, 5, 1, 0, 0, 0, 0, 47, 0, 0, 0, 0, 0, 'running', 'running_settled', 'tests.released.operators.BlockingCleanupJob', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 'collect_result', NULL, NULL, NULL, NULL, NULL, NULL, 'success', '{"retries":0,"retry_delay":30000000,"kill_grace":3600000000,"trigger_rule":"all_success"}', '{"task_id":"running_settled","kill_grace":3600}', NULL, '"payload"', '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"running_settled-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, '{"$":"tuple","v":["running_settled-1","payload"]}', NULL, NULL, '{"blocked":true}');
INSERT INTO public.deferral_task VALUES (32, 1799411096278510, 1799411096579264, 1799411096279675, NULL, NULL, 1799411096279671, 1799411096279671, NULL, NULL, NULL, NULL, NULL, 0, 4, 1, 0, 1, 0, 0, 516, 0, 0, 0, 0, 0, 'aborting', 'pending_trigger_failure', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, '0	tests.released.operators.Job	default	', NULL, NULL, '__stop__', NULL, NULL, NULL, NULL, 'trigger_failed', NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"trigger":"coroutine","trigger_kwargs":{"path":"pending_trigger_failure","interval":0.05},"task_id":"pending_trigger_failure"}', NULL, NULL, '[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"pending_trigger_failure-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, '["TaskDeferralError", "the trigger tests.released.operators.FileContentTrigger failed: ConnectionError: the job service is unavailable", "Traceback (most recent call last):\n  File \"/app/tests/released/operators.py\", line 107, in run\n    raise ConnectionError(\"the job service is unavailable\")\nConnectionError: the job service is unavailable\n"]', NULL, NULL);
INSERT INTO public.deferral_task VALUES (31, 1799411096222241, 1799411096589898, 1799411096237722, NULL, NULL, 1799411096237718, 1799411096237718, NULL, NULL, NULL, NULL, NULL, 0, 4, 1, 0, 0, 0, 0, 88, 0, 0, 0, 0, 0, 'scheduled', 'pending_event', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, '2	tests.released.operators.Job	default	', NULL, NULL, 'collect_result', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"trigger":"coroutine","trigger_kwargs":{"path":"pending_event","interval":0.05},"task_id":"pending_event"}', NULL, '"payload"', '[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"pending_event-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (12, 1799411093682085, 1799411093696634, 1799411093684685, NULL, NULL, 1799411093684681, 1799411093684681, NULL, NULL, 1799497493684681, 1799497493684681, NULL, 0, 3, 1, 0, 0, 0, 0, 36, 0, 0, 0, 0, 0, 'deferred', 'http', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, '4	deferral.triggers.HttpTrigger		', NULL, NULL, 'collect_result', 'deferral.triggers.HttpTrigger', NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"trigger":"http","trigger_kwargs":{"url":"http://jobs.invalid/status","interval":600,"max_errors":2,"method":"POST","headers":{"X-Job":"7"},"statuses":[201],"request_timeout":20},"task_id":"http","execution_timeout":86400}', NULL, NULL, '[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"http-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', '{"url":"http://jobs.invalid/status","interval":600,"max_errors":2,"method":"POST","headers":{"X-Job":"7"},"statuses":[201],"request_timeout":20}', NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (13, 1799411093705877, 1799411093727579, 1799411093713838, NULL, NULL, 1799411093713834, 1799411093713834, NULL, NULL, 1799497493713834, 1799497493713834, NULL, 0, 3, 1, 0, 0, 0, 0, 79, 0, 0, 0, 0, 0, 'deferred', 'coroutine', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, '4	tests.released.operators.FileContentTrigger		', NULL, NULL, 'collect_result', 'tests.released.operators.FileContentTrigger', NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"trigger":"coroutine","trigger_kwargs":{"path":"done.txt","interval":600},"task_id":"coroutine","execution_timeout":86400}', NULL, NULL, '[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"coroutine-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', '{"path":"done.txt","interval":600}', NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (14, 1799411093737233, 1799411093748607, 1799411093741743, NULL, NULL, 1799411093741739, 1799411093741739, NULL, NULL, 1799497493741739, 1799497493741739, NULL, 0, 3, 1, 0, 0, 0, 0, 39, 0, 0, 0, 0, 0, 'deferred', 'polling', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, '4	tests.released.operators.FileSizeTrigger		', NULL, NULL, 'collect_result', 'tests.released.operators.FileSizeTrigger', NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"trigger":"polling","trigger_kwargs":{"path":"done.txt","interval":600,"max_errors":2},"task_id":"polling","execution_timeout":86400}', NULL, NULL, '[{"defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"polling-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', '{"path":"done.txt","interval":600,"max_errors":2}', NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (36, 1799411096400820, 1799411099413635, 1799411096401846, NULL, NULL, 1799411096401843, 1799411096401843, NULL, NULL, 1799411099413635, NULL, 1799411099413615, 0, 4, 1, 0, 0, 0, 0, 53, 0, 0, 0, 0, 0, 'scheduled', 'pending_defer_timeout', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, '1	tests.released.operators.Job	default	', NULL, NULL, '__timeout__', NULL, NULL, 'trigger_timeout', NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"pending_defer_timeout","defer_timeout":3}', NULL, NULL, '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"pending_defer_timeout-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (37, 1799411096423436, 1799411099424478, 1799411096424481, NULL, NULL, 1799411096424478, 1799411096424478, NULL, NULL, 1799411099424478, NULL, NULL, 0, 4, 1, 0, 0, 0, 0, 57, 0, 0, 0, 0, 0, 'scheduled', 'pending_execution_timeout', 'tests.released.operators.Job', 'default', NULL, NULL, NULL, '0	tests.released.operators.Job	default	', NULL, NULL, '__timeout__', NULL, NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":3000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"pending_execution_timeout","execution_timeout":3}', NULL, NULL, '[{"trigger":"\"signal\"","trigger_kwargs":"{\"name\":\"done\"}","defer_timeout":"null","handle":"{\"$\":\"dataclass\",\"c\":\"tests.released.operators:JobHandle\",\"v\":{\"job_id\":\"pending_execution_timeout-1\",\"region\":{\"$\":\"enum\",\"c\":\"tests.released.operators:Region\",\"v\":\"eu\"}}}"},{},[],[]]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (41, 1799411101086764, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 'waiting', 'pending_upstream_failure', 'tests.released.operators.ReturnUpstream', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"pending_upstream_failure"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (40, 1799411101085537, 1799411101089164, 2, NULL, NULL, NULL, NULL, 1799411101089164, NULL, NULL, NULL, NULL, 0, 2, 1, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 'aborted', 'unpropagated_abort', 'tests.released.operators.ReturnUpstream', 'default', NULL, NULL, NULL, '5			', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'cancelled', NULL, NULL, '{"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '{"task_id":"unpropagated_abort"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_version VALUES ('0001');
SELECT pg_catalog.setval('public.deferral_log_id_seq', 67, true);
SELECT pg_catalog.setval('public.deferral_signal_id_seq', 1, true);
SELECT pg_catalog.setval('public.deferral_task_id_seq', 41, true);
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
