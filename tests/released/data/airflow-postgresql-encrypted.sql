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
INSERT INTO public.deferral_history VALUES (1, 1799411088433803, 778, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (1, 1799411097520814, 783, NULL, 2, 1, 'running', 'scheduler@host:19970', NULL, NULL);
INSERT INTO public.deferral_history VALUES (1, 1799411097896904, 787, 1799497497520814, 3, 1, 'deferred', 'scheduler@host:19970', 'resume', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (2, 1799411097939142, 789, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (2, 1799411097953146, 790, NULL, 2, 1, 'running', 'scheduler@host:19970', NULL, NULL);
INSERT INTO public.deferral_history VALUES (2, 1799411097989862, 793, 1799497497953146, 3, 1, 'deferred', 'scheduler@host:19970', 'resume', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (3, 1799411097996017, 795, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (3, 1799411098002967, 796, NULL, 2, 1, 'running', 'scheduler@host:19970', NULL, NULL);
INSERT INTO public.deferral_history VALUES (3, 1799411098027637, 799, 1799497498002967, 3, 1, 'deferred', 'scheduler@host:19970', 'resume', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (4, 1799411098035446, 801, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (4, 1799411098044410, 802, NULL, 2, 1, 'running', 'scheduler@host:19970', NULL, NULL);
INSERT INTO public.deferral_history VALUES (4, 1799411098070656, 805, 1799497498044410, 3, 1, 'deferred', 'scheduler@host:19970', 'resume', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (5, 1799411098089620, 807, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (5, 1799411098097953, 808, NULL, 2, 1, 'running', 'scheduler@host:19970', NULL, NULL);
INSERT INTO public.deferral_history VALUES (5, 1799411098106948, 810, 1799497498097953, 3, 1, 'deferred', 'scheduler@host:19970', 'collect_result', 'execution_timeout');
INSERT INTO public.deferral_history VALUES (6, 1799411098114449, 812, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (6, 1799411098115382, 813, NULL, 2, 1, 'running', 'scheduler@host:19970', NULL, NULL);
INSERT INTO public.deferral_history VALUES (6, 1799411098128643, 814, NULL, 3, 1, 'deferred', 'scheduler@host:19970', 'resume', NULL);
INSERT INTO public.deferral_history VALUES (7, 1799411098131822, 815, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (7, 1799411098132714, 816, NULL, 2, 1, 'running', 'scheduler@host:19970', NULL, NULL);
INSERT INTO public.deferral_history VALUES (7, 1799411098141822, 817, NULL, 3, 1, 'deferred', 'scheduler@host:19970', 'resume', NULL);
INSERT INTO public.deferral_history VALUES (8, 1799411098144490, 818, NULL, 1, 1, 'scheduled', 'client@host:19186', NULL, 'submitted');
INSERT INTO public.deferral_history VALUES (8, 1799411098145349, 819, NULL, 2, 1, 'running', 'scheduler@host:19970', NULL, NULL);
INSERT INTO public.deferral_history VALUES (8, 1799411098155189, 820, 1799497498145349, 3, 1, 'deferred', 'scheduler@host:19970', 'poke_again', 'sensor_timeout');
INSERT INTO public.deferral_history VALUES (2, 1799411098217790, 821, NULL, 4, 1, 'aborting', 'client@host:19186', '__stop__', 'cancelled');
INSERT INTO public.deferral_history VALUES (4, 1799411098233947, 822, NULL, 4, 1, 'scheduled', 'triggerer@host:19972', 'resume', 'event');
INSERT INTO public.deferral_history VALUES (3, 1799411098245968, 823, NULL, 4, 1, 'scheduled', 'triggerer@host:19972', 'resume', 'event');
INSERT INTO public.deferral_log VALUES (1, 1, 1799411097861186, 1, '"INFO launched etl-job-1"');
INSERT INTO public.deferral_log VALUES (2, 2, 1799411097973996, 1, '"INFO launched etl-pending_cancel-1"');
INSERT INTO public.deferral_log VALUES (3, 3, 1799411098015964, 1, '"INFO launched etl-pending_event-1"');
INSERT INTO public.deferral_log VALUES (4, 4, 1799411098059665, 1, '"INFO launched etl-pending_task_end-1"');
INSERT INTO public.deferral_process VALUES (3829655356271738, 1799411097506504, 1799411097530764, 60000000, 32, 1, 'scheduler', 'host:19970', '["airflow.providers.standard.triggers.temporal.DateTimeTrigger", "airflow.providers.standard.triggers.temporal.TimeDeltaTrigger", "airflow.sdk.bases.decorator.DecoratedOperator", "airflow.sdk.bases.operator.BaseAsyncOperator", "airflow.sdk.bases.sensor.BaseSensorOperator", "airflow.sdk.definitions._internal.loop.LoopGateOperator", "airflow.triggers.base.BaseEventTrigger", "deferral.airflow.operator.AirflowOperator", "deferral.airflow.trigger.AirflowTrigger", "deferral.airflow.trigger.TriggerKill", "deferral.authoring.context.OutsideWork", "deferral.authoring.operator.BaseOperator", "deferral.authoring.sensor.BaseSensorOperator", "deferral.authoring.timers._Timer", "deferral.authoring.trigger.BaseTrigger", "deferral.triggers.DateTimeTrigger", "deferral.triggers.TimeDeltaTrigger", "tests.released.airflow_operators.FileSensor", "tests.released.airflow_operators.Job", "tests.released.airflow_operators.JobTrigger", "tests.released.airflow_operators.NativeJob", "tests.released.airflow_operators.Timer"]', '[]', '{"counters": [["heartbeats", {}, 1], ["transitions", {"state": "running"}, 1]], "histograms": {}}');
INSERT INTO public.deferral_task VALUES (6, 1799411098114449, 1799411098128643, 1799411098115384, NULL, NULL, 1799411098115382, 1799411098115382, NULL, 1799414698119779, NULL, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'timer', 'tests.released.airflow_operators.Timer', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 'resume', 'deferral.triggers.DateTimeTrigger', NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '!gAAAAABrQNWaJiCz0mx3IPOUpEoN97qPijGaQg2sGGFfIkZdac1VbrD5TkVsQZyiIQYyF5VVKStHGJ81UxXYVaWm2jpN3Fikf0RwwBaK3G3lT7vZw6Si0DILEJni2azXK_Q1kio2q0RT', '!gAAAAABrQNWad0ag6BAqVpJoPp3Ouri1auzuicJ2RfGRGeBvcNc-Cd8XhNfSvZ-uFjT6DVGQ1WiQ-UFGRjilhYbNUCdTk7FuafJH0JJe_5cQlOzOflN2Yyw9np5MmxNe9aWoBqHiVRrf', '!gAAAAABrQNWag_c3SFeiWXha57r2jayOHE0AHbb6z5AdC5wZXfdbO0kPlziBz9YMCdmiUbP-1eVODJMmkWH2yMkUybhM1c0D0n4ahuRanZAa1o6CnQm56R_qFxKf25_cYEBmO8RaoXG9N3TG1kvEGeeC_ySnW-JQWAsk1IUbNwFwbNTmqw0bdBE=', '!gAAAAABrQNWa1OhID0JY-T01kKNJ46QWepae6hGIY5hbCAJ8q09E_q4FbplIFF1YdY84XZoZGh1e1-sJuVo_8GIx8sebwXjYrPIJpmKQhZY-W0wTgISuFk8re8jIXUh4FnQyFpBByJYsad0MuZatZ6RXC-AVhwJ_IGPLlivwibrlteue9c-8Xbw=', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (2, 1799411097939142, 1799411098217790, 1799411097953150, NULL, NULL, 1799411097953146, 1799411097953146, NULL, NULL, NULL, NULL, NULL, 0, 4, 1, 0, 1, 0, 0, 50, 0, 0, 0, 0, 0, 'aborting', 'pending_cancel', 'tests.released.airflow_operators.Job', 'default', NULL, NULL, NULL, '0	tests.released.airflow_operators.Job	default	', NULL, NULL, '__stop__', NULL, NULL, NULL, 'cancelled', 'cancelled', NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '!gAAAAABrQNWZEPwHYkpb10eLiqb5dykrWNzyRcMew52FYvIyJAnVu8RlkTvZ6cojoKcLU_nvAZk_iDvazdfDNFFOQus5iXECG6o93eYd6noPA_5fUn4h5zLuG7ebN11dhIskBNl2DsvaS97RhJcFJGAayXW36l59LQNrXP7hv95EAgrxBV-K8q5UYhI50tLD4BO8Mk2BzbcAGDmchh-awZ3_WEr1ZjDE8Xt9tHBYE_oECFf2rTWAOcIkOjZJ-doI4A-xLTdF0psmZSpeDLn-jHh_I_ToKoSBSxVVG9QC_ahsXAtmrUbR8Jt98wyrFyRWf_IJ2_jvJU_FfOMJNtGWpNiw1RogSwUVUByCSwpNypK1pMoCEKO58zxm3zOYNC2GHFp5Cj9XJBD3cAmk68WKjbzjshVa0gvo3NxGvQbT5oCnbub6BQ-AM4-siXYzCudnFxmSTC8CKBzxZybos3LBSi7T_gwyZWQKP8hTAL73oFEgxhtX5RQBcy9LZlQChgIu8kXstTPPLcRzI1YUndY6Zrt2VYRoRvTQsbELwsLRt2w-m0DGd4sbGBk6EjC9FhA_YnMeaXTRXlyTG9U3MYpdc4ZI0qgWSyH2yfJngTihLfAQSrprEtmwD04POx2XR7tjivSWMU50erkJKlK3bWVkTKST5CUMPkiYQoyMn3k0denZ1A6FfwViDLxB7ubEBqFtbYOszrfyW96SS64iIEw4-o8QH8M3P6HTsM4vU8cJp3882-TUsr7bEXRgnDYtj-sfe4rH-YHpK610MZ_M0PIfvBsDQ4hBgsfUpR50Pa-6bAmicQ1mbuWhRJZlMFaer2TsEndDTMnvv1FK5dRvW86Ap2-9qihIxl1NBsHw5ojS57EmVtdB6MGFRIyvnGsYaJnTFXsedoRiws2uCc6Yk8pBH_TpD7gHZHmziKKsB-AfI4oM7DxorRJ8v6f5H86GSzZU2zPZWBfbZrPiYH02i-oGsSmgqftH9jYN99bgbcmJIefUF6hipmDisHuU4J6C-ifQC6qC7B2_eLzIOmpf75so6nBidHhFeA06UhWh1u0ndsZlv093a4QRbTbsj2nqCkoL9BuRSZK4CcQVDfwvnJ9s-bGwha5D1JBwVA==', NULL, NULL, '!gAAAAABrQNWZzyVVyTdUcVLuNp5pqnQxUOJqjTSzRhZ5r-Px0yd5iwmv4houixaB980Aa1SCYN-Bv7xBKrp176Bh1SOvFZbxU-fNUvabH0FE26Aq7XOW4WjGvOGEmYAGNMvEiOcsnnmjJvI2h-guCtxuZx8B7uA0KWNUspf0F6zJNX8JWiwzJ8rlKJdkU8qFAMLNbysbNENMKjfSlYVQ2Oc8lsuwm8OHuglmt-_gF_v7K8bFA5oE0GOUBBz4fJ3oZqJEyfGRyS4gZK30MV4kBoAjco3sCE_5tvLk7sNQel1lZSjZiY9Mctsd0P3XSzrCp5_wHOwoT5hugYlZQWX1foGXb4uyXhRVhku-Cst_3J3uNMjK_80GB_7xeWjDtP6TfwONA4pJwdrWMMYKGGw0PWcVNX840jkiK-HIh1_Pl7Dg97iQ3XKCs1yAEV4SZESJHw6ll8wKeFyiet7Fbln4gAz5yLeZlKLT8xGaKjd847hpVEyEDPtsN_I0Yd1K_cJHv1d6EobReslrRwXU6dg_PPUh7MW1YC2HgaSH4n5bucT2tpe0oqQoRumvdgNx0Qv6qdOGWW2oZgYp8UujaQonEVNXmCvfwcYxvaTH_xcjghqGIKMSswhTftW0mQKWreXjeQQeGFDva-dBF1XOMicNq2aGqWibSEpMsGfgVF7JOVaK_0i1k0JeuR-zWJ2wfi9zteCMmry0tqKLbu0dpCacKn0cUNGOSDkZhyu4Tkl_YDSGC5PYgS-0NMszhQQ6NcFd_rSjSxzhkbW09VRVazJNOUB85p4xALMW0ChJa7OBLAe1GcVzUK6_5avLvPmDW9Y051dGS-JTAM8phiUw8T2_XnFHRvYWqbRucp2EWVoB9R6DASpe3yC7W88HPeitsOEe17ZT5t78ay72IocLpLlVEW-7rIpl8kF2Uq5zZ60wM_y-mlG6O4hg6EcNuTPpdx2ivm3l_r6lHWgEySy6FDFFm5PQj-iW_Bgsr6_pFCcXS5MATfdU67Dc8klOm-k2zWg4x40xYfc4OADo0MfbbdGD2JzQzJdOrG_fQNROBTSDI3lrBDQpD1ZoueSQS9mqfKEd3jHnK858GMtkE4SCAtb3w8NRL2tuQnvtQRu8EHurbX8IfZxFAfTCbYzI-q9EYO5CYh0h7GBadxNFWITYp6eDO3maaVZrETUYD5u3YZAQlsQHNA0kIBydepnigJUTymx2_pyE7M8-tdz4DWgpxGd6hykrAmBHYbc0VPzBzxD-AlOCkfD26LjNw4pSaNiy8N6jhKOH25BTnCWVSLJOXMxWQkQw1C4EtZpVL-ivBwFQ8SpSlbg_GUXvUZ0PzWXp5Ir3fy_g-cmNiGIK1co5fhJA_4yIzj3uVSo2psXoMdQu6N4Pw_eQ4gqUwT7P9188nmKvKW5rCP3x4Ke1QZGEocnXCe6eRGYeVhtwuVDbUJVsnDXBgB3989GdiDkZGTiSJUkrt3dzzG-HyAYxWi2iPRkLBkr0S0NC538hsCUDlvSEmi4BVejaI-kFczVeKiOZvEe9nBDa1HQPZZi7OrM_dNbanPpos9g6YGKWQQWLjBCTIQ1QXnxRrZB8GXNvcCTaTPn-tnsxmDfzckrXVSKsq-dTBLmq7s9e_aOfs6lb06lihvcHMYbiwh7G84dNH9iUlwrP6tU9EvS-aXYUBurSjs18CL5k-y8U49aQ4cAgY7Tfe3Na4UyMDpLVpCLHd1w0eHfO48UAsSq5Dl4ImZi3Ua6YRbl_r1pNQAzbqmlFR_w7dR4nRy0DGoTQzWwjIP9ChYk8f81RF26qpOFnyRP4lTQtiVZCe2cjM1MkoARDCC3gSZs3uOZKRzMTdwBUM034P22ePXpCJOQXv0K-YaiNwAIceNvKezeIogbP3w==', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (4, 1799411098035446, 1799411098229490, 1799411098044414, NULL, NULL, 1799411098044410, 1799411098044410, NULL, NULL, NULL, NULL, NULL, 0, 4, 1, 0, 0, 0, 0, 52, 0, 0, 0, 0, 0, 'scheduled', 'pending_task_end', 'tests.released.airflow_operators.Job', 'default', NULL, NULL, NULL, '2	tests.released.airflow_operators.Job	default	', NULL, NULL, 'resume', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '!gAAAAABrQNWaylQODQS1WpxgyByToBeVBpUw2SkT1j1emF-btBqQvWJJyiAeQaFiFx41XyKg1-qTlJHrkRxiIW2Ybr0aH0-yFLs2ke_hkUcUkOgTNYb-qHBDp-RnDI2MubqXsB7poirjtso9L0bhzr0h9b0E3iPh-fPW7mtqanmXM2r6EfiF_4TwxZRUsvEBCv3hKGxNtQHMWkpxzqsEg8QPc8hynHvwhR5Z4xqU2q71gXWJsb0EIuhyeKP291PuvhwPWmIeR7GgJgZLwO8JZCsDDy3g-o1LutMYQtyM_XmQbRlc7S8OIEAU6QZ4IyK4WHl_QRrMHVO1tv6sGbn34JYCHvcEhDmNET9B2A0NOpKcPsqErNIZMiXPWadoB9YwqQludfDeNnMyOxd-ljuKK5b4ZMe9TutnEXCIs03p5uhviNqGyiEzFYha8XM-jmftRr3kzfpB6E5CdUTIJnyZdWcrfyS5lXyu8gq5dMLYXbL_5rvHiyGbvtmRVjWywWiMj69ZUMZ0HQf-UEjikFloW6IzcIUZMO_p314ukjbsUe8Dmey0NgB8BAu83Nh2-8dFJ49qHj3oCs20rOH69ffmaZOyeEtRB9iTjxvuR-el0VOCkaCFxG5EF-MWRwJGupFmHO8QtPTbcm7YQM0HulG-Hb267pKMlxw14VJwVP_yXzEyu-erYIJRvajTm018uROkdqa82KIJZWJJGkm-edCrsEXZctzaY2PUqzKk7aDgQHPBRKH2NffNCw2mv66XOyGJnqLXLkr49Ety4XA15MHW6r3-bD5Z7uO_By-qq3PPDu1HF8-9iMuzG1YQ6C3Sfzte5YyCqq4WHrXN3x_A7ktjOpMptEukRw6wfFukB4Nq70YP9s-YcEKR7bWuZFTeZ0_er_BuGwiHagFAFVYaG5UF5vrgXaMnp4Lp2k3i7_03gZTyO7g03sIbeGHesTrIMUTYKmO3VT8erKKBfpj1lyYmoujDzbY_fZ2RT2iR3WgW4tfmzyWKwOl-FwHdq4hekUHvgBd5A6ebqfE_-BXq1NTAEGsI51vUuQOg-L5CQP1pHIEVFqgXozVxsQPDj_I_uWiCq6mhjDu1tzFGoMGNXaddo6AioKeJfYs9B_GPIjPwvXmBZuqHtHwsNkvXoDJz3WsGLZikkMxeNS-K', '!gAAAAABrQNWaLjZd0d95nmw_MZabke3x5YOcikjeRdjVkVmN3ECUEe0y62z6RLZHgHaYmKceuV-6n5pFcMTIsSgaUD2VZ5q67ZKnxE_OcrPNf13Q1YKl8xsPcziiyVR2-b7D1Pxtd1mGwJFpau_d_uen-5iJET2V3AvWV9ky7zznxTa0YVZY4srMZKZGPNh5WMlUtxDPikzXCYcYv54t4xEz2wUBcHC2cQ1u4x0ZYZ8XGeZm3ORng89tZnXie_n6XEv4JFvjXTmtd1RxjAhnSHffO5JTJAPI7shTTJ_SHmk6pFTu4h8EMM-dnkeuo7Mg-7US2UNvXqX4KN8fuOMC7DfQlvGUoacHPHpWBbGoyvw2e6N_76stIYLmYaaC95SbuLGU20j8JBafVxtOtDx-2XN29qoGjzmdpVAudCILh-dyJLPXsR8RYG_hOtOQ-PPIXkH6SnQ2fRyVVUOH1gI3wR1WKtBVoW0lvXs0THRikIq48tWrkSWq_Yt3xUC6w5dduDdWpJFAhCRYRcb9fPXwgl6uKOOKjchHgYr4Oz5YBh9T19DsqHup9ZBPpmmu31_MZmLppLqzFCZfYYDZclYNs0WKkNFhjFl-U46ovtR4Myus_H_zuFCCGoPWVNnHrcbBvv_dTkvwXF6JAK3PzIGciGvbJfRBoQ1QSZ-k9nYMzSqvVeLGn_19xgt533D6JKwMBjt-kHvG95W-fp9_IUjEfWyVC7oIgfnyc_h1Q8VVTMu8J-YoQwfT0Em-76BLu-ft6_fhNn2R-NpXI-957bii-LhjC0py7xXYR7TsYvO2RCg-ra8gYhm2XtJDzkED-2JPCCcT63MNbmZp1P1mxHx6PAawTLOTnT9iMuHFvett2uWJ2tXImNwlhBiIouz69NQl_XdRLtebD7DM', '!gAAAAABrQNWaMR8HGRUMJWOtdFALteAhZi8rxPvmkuPBKdSWLAIaeFH6J_dL6WFiPjanUE0fV7roBl3QM9174FbiWFj5BygYQUOIPgkSt6F1_R8HMvfeQSyAJqk-QFyKs-lrME4AJPKDi3rqLDvN7bOeMQBn9zXU_9bG2D3XKC3kp2G5a400e_e0Z16JYyFxvAPLlCX0nwFWt1Ae8d7Glp3TABNqPINjEvRuHYcw0RzNVYdxREtglP4=', '!gAAAAABrQNWaWoiT6u3WQi8u4K0QvWcUDmLf0CRLIfXCKOpBNBIzUIJ7xVEGyV7dFSpDVYXh7H4wx61jzjY93q6Z-WQk2G-rirnD1BmSkOau61TBkCKa5JzuF2TSeeRC9uCZiMGJXjiDlkqnLhdwesmfsq8phoyu5_M4eDfgJ-I8hegreRtqu6Q_Ge_WRJEQtp8YwDiMFLOWzGsjSyugwuT73lbz80eqxKcl-0qPoeNkR5HrWeVXcjvaXQkIcwnd9osRh9HqQJffe1PM_zfUHqXRjKfjbNmFhToADk_W-Uc-hW8guKdzj_8rKZJtnOgBpIY8n8cQ7eLJuMXd2ol-nXluVRVetjocm96O7IdFNHy5NkOmJ8FlIuCCerU2nqFGGMrGMZnQijlCHN80MmbfmUxFmGDetJqqkq58Q9RdjkAdZs5goVQJDVPOFNDT0p9Hkkj7SuY4C68yeclc16nfY2iBVSJ-FuOALQJu2BYMvu94qrxsM43q8hhJzotmeaVg-XT5Rk9kr2BNwg-BAMzBZhbEOIsQWWubdo_QokvY7ZFun0BYrrnzXhY9yAVbRgUCsrr9gUFABX_waMW0EoAT0MWuvXKhzRWahTlqLLliviqq3dPOE5t6SxEK9DgdV1wkOrgSLCVrY2HHoj-IGv3t_tsYdV-2ASD8Z6fAagDRP5rUBuviMgSxp4kg855FKvgIS7BRHyfGUBbi2hA-GQk2fV_L0L97iauPD39_KdslIMhFJmoGZlFKR4b5MED19YdStF3aZ4zc1TOKAxOw-0wusLwkCiogHoPHZ1cf0zk8m15XzlQY8jlMDVjPT0I5KC4P4bEmOGs6j7QQikkN59ULKHvqVC4IbIKUkWDdQqRmYrqPXMs57YAEwFnfqIDlpHhgPjYUnJCIK2m7swkljSbuZjdNMjgxRq8kPqfCatDRVYSEFjziRqw8VfHC3gOrb8HA63mS7RUuelEKkNCPcRWHkRrXZ_TTPxWTe7QNzDz3c0l1n_go-vilBVb0F4F09cmXXMzXwBpH8yab_jHkDED3kLizeVVJuSN8-E1YeLABb4KC1jBZXPtowOPMWKgX0s4P9czd3ljgK-It1ekxAd_W_pRnd2vMz0RXAr49_w76L_khuWuosxh3AmvdZg_jX9itsdv7yHh4xvub-FdTh8TShsJH3djDFiZA9xjwHfscBNmD-pDkB5JfZ0w5NayVsIYID3X1_GERnBYCd_z3IBAIHVBmkK3pHsBAkP-z8w9op9ZAQhw_VUye4J_lY3--PvWsxyu0QAJjyOONg1iZBBrNPTGWu8q2rGm7ZMJvR1-EnConzzGmpWC5S0nml0dgDZkVQ0dnlM_jLK1dYfT9jobm7Q21OaRHvysp1KuEwibHmUi5f9S8NZhUJBOvRonIOJMSHbNSNLbSntyZX01K9t5ixNMCJ32QEaAtwD2qjmMfb7fEhb3PPWTUC2VoSMKeXMKZQmEXIT9_x_E7C_2_UMHrp_Tv94vWSeJ4M-1rGseloQb2nh3mIrfZM0wm5_1tuFjhgAekQjC8j2GjxqSJ6E1gE69SiATftq0Jfqqz83ls9cfcN8Bsy8VOs4R1q2BAkB94LgyWtS23nJmTyYcXvUReU_S5qW3luLFxuAehXl5fMKwO3WAhB5ip2zAyzd27W4xprqa_vZ1k3pEnliLnByoEt1q7NTwsQlAih62aG4-KmJYuf_PkvckWC3XmEWPLSaJGFhYmwvo7qFgh1pThru9XEXYMc-OF0j8e01F9deZd7A9OEhl08qNqOF2fbnBOFEd7eKg3_uh3yP7g5BUJfTng0vmK1NRwblLzx4Jj9PQuLhluLODQjRpBSr5CEWeOUmPT-BMMRQk4j317x95C9DzsJuhY0KBsI-iIBysTjIW5l7kkvDlt0NTMzM8=', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (3, 1799411097996017, 1799411098241783, 1799411098002971, NULL, NULL, 1799411098002967, 1799411098002967, NULL, NULL, NULL, NULL, NULL, 0, 4, 1, 0, 0, 0, 0, 49, 0, 0, 0, 0, 0, 'scheduled', 'pending_event', 'tests.released.airflow_operators.Job', 'default', NULL, NULL, NULL, '2	tests.released.airflow_operators.Job	default	', NULL, NULL, 'resume', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '!gAAAAABrQNWZ8sLNeXVDZbrzBy65NN0EHC7bhftssCFax6QLjHXCMirr6Gh8v5ADtuSW4y2unnT-KgvRhI4DFs-yPQrpXHE0Esw4FDoNNhWD9d3c6yIp9X-GLE-wCJov15UpFD58-hc091yPZ5Kj6rrvcxLs-UfQUuGnMi9vDAlJMdbC18B6pZpNZlvDWo3nJSci69Q4WYFQIeGWta29eYFfKIBY77U8u0dCYJKdXk7x237o1rdgOZOeBsQshaR5EAWWKnYmilMtmTtyawdvQWDG_Znp6-LZVyGVJTs3NUGDhlNvAztEQL8p2_gpvOszfaHXGlCUPdJ1GzbQqYQxu31fCZagpwMeXVEllKFdN5iiieaknSfDJahLQ7tIZWAeWcE4Qzt2Pqmqy4FxjGJiymBjrrHDuht-ocsilnFyT60bGJEK2gnS0Jl2iZ6x4NeAJFE4j1FtaqJeg6h94BHOEbZT_S7xBRutEGfmOjlSsvRqYYGg1uNlCq3NLwoe9T5GU6aCHojFhA4vc2lYenVWCupqIKs9W0s95FXlpJ1TFbLInSqsBIPvxavBb4-xbvyODrFHEBlhQCiIXcRxuiV2mEcKzvCVz-pYAUFqdCUzfEwgoJiW9uY6foEIlULTrxjSmvThPptwQofdF3XPIi7Ozbj7UoVtw2xeATcQxrqa2wnWMX8nwUYuBYI7bSejavp-1dmohhE6nkgGJ-LXVv6Y_2P0P3oOF2LhqY4ZYvemV4UwO1PHDG8Zd1SO_XF3O57V1RpOngQ28i2IMJUVNYmwilGgmGalQu8lBSYv6LVLBRb5rUagOpT6IaCOuMaQTp4W60pgWcgJNaVluJay5laRfl4z4CRhF_eT104m1UvzD0KqSHKBN202UHzdXBjmo6E4lunw5YakqqVBht3f1cTZAM9G04-NJHScv-HGFTPGiyEZoM6xgbdZTNCy8QMHzFgyJKl8MBV80CuR7n5myxSnjT63lMtxVZ4A8j8gjEqAUX9VtXGI6WVPXM5W0UTSneShwhhZ10bd5f6OLgYRXlxhZ3uH_QGs0TZrtrjviLcgRhaS95TFwfI5Fs4y6l0kO5zkjxY35AW4QdD1LReAGn1NWEXyCZocxczGZA==', '!gAAAAABrQNWazYZGtXRAUUxy-oSZv0mmW8YnbIn_pN7xucR7UucjOPrK3nywwnWgTubnEFmwQp26akAMrM21R_kpL4Uh6N56m9iurdtcKk0y7zg9VSGYlkxh4JviPkwaPAfqHSNZ4AcGYyn7GJDKYf2xsMg3ttMqf5Id85ovRFm1KPtN-n6JkMuvl7al2ZYecepI08uiUILRMDyL6yCsuBk7SEC15bR1P3XNSqWkpFaAC3YCBdL_MTW3CoImfIvRucagKpRWphGwe-QrYIjoRoQkjt-FoEJaSgW_6LjY-BQrA9LR5ovw5k1oTeFwmXoQ4vB2fcmDRzGC6I7345L8rZwTvjHl4YiYm2P_d5kpqM-oRBea-1KR3WUWl61I-7vnvZlrcexou6uMrxLgUnlw7h8iOGvCDWrf_2PhFqTYD0iTEDxQKMxCXzvbLYr4HMHccAosXPHYqoE8MzqDg37dodULmgwcHBLc7CEVMAnTs4EM6typ8DvAdYzyT4vGOt8M6DIOeQ4ih3gVb0VJaOJSwvHdFqks_828seEweo8fdiM8XVo-3ETMtQlvSNON_ydVxyBCPShV2a-73HKHEogZ01nGQ5laNtdqjm0uRR4ksncs-JC2tFIFANw_G9QGvKa3txSSlyTx27ToIwxxpmIjoE1qoBTvoHO7nUSACeg3xsQ4JbG_PrrR_e2JhGn1TdCUZhxZqzFPRAu2gJEpGUCp-MwB2-SLnnP43Am3rqe92ymLVOss73wy7yCHM11u5vStRMN6PLeKAoda4bbkxhfefxJuaL4GDTzgW2TGzcTrI-23G-wpjlzL1XAKVAjTaRkF8WsDauPwndzFPkSF37zHKzUydCv424yf7GTQvA7dzJhxQzZ7ZB41nOVJEsF-u6q7UgY2yMh3sv5-', '!gAAAAABrQNWaOfcnTA3jn6dloSiQbyfpgTF72OMA-ha2zKjSquEJZmAdGQ8nu71rUY4qjkJhXsfu2bHTPfInogr5rbvUrzGZaR1q_eiaTJSnIPojBIPPnMko6hmwTEfOx37ixY4ZgjZo5o3TauhXJMYUc1YzIeSbn8QMBckFNtMwP1Ki97qcMC9xXkIDG_EpuHNbhGEAqSXSFoLPtEC4rrEYxpzGE32ZAop5ZXzMPE7lS9XxBp1sHgs4CYCCIIn8tPPdyqn6CceVourZTXRKHes8E6DY86g7gny82wOLT6kSsnSZFOoDzWiC-sYn66s_OOgRQKXtkbPzxYoz85tP8GP2nv_6ke-9I33WJKwv5jocckuRsIcXnzAqX0oUIrvpo2p_WsezYdf_xdh_Gq3lubsHVMBRI1gsIXk_rzYkV88KM-E8TP9jFrmtslQsKXP0kXdzsIWHdqdPRgTRQHO0pXf4H0bT4Ar34udYI1D2ha3qMU-9zVsBGLDJCl2MbGdLeXLrjZ5ffJ4EaMoWb5npMu_QZ8A2l8aF0G9QBM8a4oquRTEn5AAyn_CnM2htWHvGiRED0M_wdVyCX-Gc4oH2YXtxmBFM-O8V2XfZi8Xa_KVuJu02ORnR6sFT4OqB6MeQ9irhZMBKOWDn0bq-eNzARXuT6UhRYORHfcdYVdVQJJHIwMUk6xwx7X-YZ01iGrPK224AdnxhFEzZqxFjdESzedpTPYQB4cAmrzKZ5bXJVgMe5U_mihs2gNoCxkcm5iENwuF7ASFyMnJc', '!gAAAAABrQNWa9fVwMtTHdJlkdFVXqJI8IMiBdH_ypziw6VSkm6uNWTUWhjS5yG5i1cEcJ0ubti8-a4Aj4qG3Ye_LHur4ES57GWkgoBYxfgi8S4C8CDknJqD2f8Dj0gYRtDvG2EwYr6ka3I67wWRq5DMgj1A6fsg79VOd9c1WARdoeNeW92wSn6mLWoOeFTWr7zirGxu7w2UVYtD5LApM4yoGTDY7CHYU991NAKUFXvBm43Vkd0YCY8nCEPIsc2IJReQH8TFIMB_xy97wTrM-DyLDvdwLAadBQdJTM_92ZRPSMO86QpvTx1dQSUxpEgiz3ohrtW7D5sRtbckV9pQE4F35jOFgjCOZ6ASvLYB40C6tCBsDrAbixzILO8JZCrCq9kyFj4J-wKqhr3pv_1aWSPGri-rTRKuQ6KElacxzP_Ykj3eJtO6sZoEi5VHOm1TZW-5QOxt1K1stvyCk4aIRnx5NrSZxmVWRQ7MRd37OBCdyOH3-MfA9FCyERPIiydv-BcZlC55RzGJeB_rqxRT42KGNzENJbRNArYNEim_d3Hkbmq4F-LwLLdvoRF4rbJZpZQNO4KR5UJs_E-eQxcIs9hbja9KVZZMgdLOormnYCtxPf5844Sqd1NY-xovRwB51K-IPR23EHH_y_aflc_Qtl3Ml0xBbuZK5zx2uQ1rH1vJa0WhuD6QjPfmWDBoN2my8fk70kLZ2EdSNXIKmq8BzJQFwweFlLec4Wrlx_UYBJud_0fyAqGfjWw78Fe3Lvnu3nmgAFbEKKIiHEkAK-vX8ICNKGFqhwERH4YxYYACX4GlK69RiSI-fx-j-mxS99eTTnY2j1IiufwMMASCtk4bwe8z79x0mBoShXKAFLKM1B14vremviahtXu3bmi5ns8jCLp2OU4K5O2F-fJeOoMTPfnwEwZcWcjRO8EKJGMdIYHU85QZH_87MM2PXQKA11NFlddzOdLs0oCqYq3Y7cMBW19EgWZ5g7ysOH3Xc19FGmkpkLxlzNOdU5FXQcL4bpi66fZFXkYlJBhAg9u6armnWTzahq2KHlUuKUuq5R6lIadC4mubGlNTUvEvlmjQAFFYYL-_dScoyQfV1R64Id-bDDu0wyM2eM08I7-NJdg1AD8ueh2RJeYZy9sIsvZYoqtUmE3hROX73c4rVJms3cL9QEjMe8434sXGxbK2FRAHxBIFPZVwzaPdMX58OzqyeMsX9Xg9hGHjCC7m62MCEmf_j_kV8p1P69Bw-zUa7uib-eSolrDC4BLNhGwf6YzkB7aroQIYjN6-r_dagu38eFiKY3wIoMjJd_7fL64jyLywp0kISVrjILgdokfqytxipuw9G0pgttarEzHotJDqvI7x-O44mN9bFrwjl0_hhRnRqaLkDKYsxeWAuOY8sfWa_P5a4MF79s7xH31EIHmxK-quR7rhkiyuiXj5y_v-MNvAFSifZP56cj2eReEMrfWS1yl3H0VijIlJxHsZfsQAaADfaqXIDBO-5XnZYl25NBKjxkFIYR8uw0QDAn8nas8bs65cPqjsHsO91GwwaqLYfGjPqwNCSL6PFAjbrqFBkkdT_LxBEYT1OqM95mVH1tSH7A3-kai_yEKFWB-86moxx1xcEnGBWC3jM5wX-VfJs9vREVDYWyb-eQS7I1LMiM04orUJpTJ_YRKlBxnuYasJ83ap6Poz_uDp_4m72hzekeqo3Bh0yMDc2e5WwggAgZLq0Zuu_LWs4JpwT1rhPsq6L6v51k5lkhOWvcLOqnELnbxTxXupyCIDzTJt6nAnNeAKieoUY8Yqm6qK2dG6ECgQyWykP9I8HWqqgBNlEzbtAcJumg-C2yDQ3vRnS9m92yKqy7Bx6lRDyZFufT21w', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (7, 1799411098131822, 1799411098141822, 1799411098132716, NULL, NULL, 1799411098132714, 1799411098132714, NULL, 1799414698136341, NULL, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'timer_task_end', 'tests.released.airflow_operators.Timer', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 'resume', 'deferral.triggers.DateTimeTrigger', NULL, NULL, NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '!gAAAAABrQNWaEv_Fxw7OJSRbY4OIKkzkhiAN4M3spvY1i7sjd96v8PP4Q_4xZnUvRlGsCOapeCP9xt3G0Q18QvmWsggdHmowPwovyISFnzmGI1N56VfHgVhpVNcNEXChprh3MvVtiNrmSrsTWGxP7wPtcg0p2dgqdA==', '!gAAAAABrQNWa7RDiMA1foIYowDc6c92p86rbEmhZt0Ud3IVbv-j0vvs6z_H15PrOlC2tx0gIRXHSFSq5FQJl2dSG5Vz-su8dOsDWJeF-2CZ74uNOiq-5Z5QobK3f-_lxI-T1Yg0JRHbs', '!gAAAAABrQNWa8f0FOhvuvYGqdQLFPSP-Qh7aJj3qdVud304H4X6HdUMG8SLEG5HbiH0weHP_NiujrzH6foAnmRU3uLm7kNUp3ZF6kVSVgjiXSFfSzrS3nGHMLk2eFex19812Yna7iOx8h_auYWiHfRhUQxrlnk4ahf4n5GUxckWGAFWlMeL9M2WtqKuTlD3_X2FCEeILnejs', '!gAAAAABrQNWaFqmtdErHrCcfcwM_RAa46RocAPdwYT0oRzNV16WUbjZFkp-Uj-P7sUH_vpo_vuW5qq-zHZbwgKyWQQf0Khi1CnTijTaBXi95YqM7M9HBzg7RIClLG9UlzdyTQAE0DZS1T9HFzD1Rl6fm3M60lhd4ZwGjC5OgofdqG8K2nKMuVgc=', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (8, 1799411098144490, 1799411098155189, 1799411098145351, NULL, NULL, 1799411098145349, 1799411098145349, NULL, 1799414698154324, 1799497498145349, NULL, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'sensor', 'tests.released.airflow_operators.FileSensor', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 'poke_again', 'deferral.triggers.DateTimeTrigger', NULL, 'sensor_timeout', NULL, NULL, NULL, NULL, '{"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success","is_sensor":true,"sensor_timeout":86400000000}', '!gAAAAABrQNWaN_IBAlLKZ_7dqfgjmmf81PpC4O_BFSVx0XlgnZJ960L3ElNbwecUlyPCgeWhTi7BTo_eF5-vBhOU4WXIVoXJs1qHHM_zB1EXEgrxp8wboNZ3_ks-xxhkKG-X5NI8Rw5E7GHGkVmJY9RL7GUMJb5Cg85oREdfB3s6RPv1_0Qf1vMhcQN8gQmOO7UTog1JPT-p', NULL, '!gAAAAABrQNWazzfyvuk3tdM-ywdwzNA9nkYH84twp8GI7xurVJ5U2p-N37nDzyOVjJpXxEjpxlzVATN_MivjniKwvGWQvNz9cZRRlDVAc6gBupEGhtZr_yg4VjITI7Q1ihZSaYllVMYWUGbAiwWBWw-ksWW6s0Bkmw==', '!gAAAAABrQNWaGecQxiVqlpWFQOdSt815DendapSYo6wYa8H8x-jIrFnIg7M5oRnIxji4CaSRiTh5wGRVCVcT2kONkG2-Lwaan-Wmc0r5wrysUzXIUscf-wn6xlzZyNfNu_tlPpqHQg-9k_zAAza9LIMiJtF0y5UIXg==', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (5, 1799411098089620, 1799411098106948, 1799411098097957, NULL, NULL, 1799411098097953, 1799411098097953, NULL, NULL, 1799497498097953, 1799497498097953, NULL, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'deferred', 'native', 'tests.released.airflow_operators.NativeJob', 'default', NULL, NULL, NULL, '4	tests.released.airflow_operators.JobTrigger		', NULL, NULL, 'collect_result', 'tests.released.airflow_operators.JobTrigger', NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":30000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '!gAAAAABrQNWaYlAvyuE5EES4aAATRXZpTfU7sYSB7ZX8mvNFuRjf3gbt5CVrElZhZQcKDagLlexR4xoluSQe1rsO-5z84TvmymDufiidHLIMpecUTxTNK_YfAeVdO19_cdThh_IMWB2F', NULL, NULL, '!gAAAAABrQNWaCEQFHTotuTRY5oD3QVJWJYMKW4t_e44VLmZR4RPay00EEf0Yr9zgX7g428PBvwxLlDNjZdcTTcXfUm1HJzM6GnEvxyg3TQPEDmsNT3JMXGSpgE4DVBGuBpl7sIuyfoNlUT5SUHoQ88RqFwfWIurgVvCFXMhouXnrabSU4tf1BzPMQj2pwTssQ_HSIhzPvllaSGQDCGI3JnhF6be268-PpeUd2nkMNx1xM8ECbtYQRrCZHXiyZOHRzb_CJqpeIk-5ki2tzxDsD2428pDfJCIQoFZG378k76sUVfWhCK9mrrTvsa1rgrye5pDss79WuhkP6Iq-1ug3wZBkCA1HkiB32RcvOdNtahApmsqrNefjQAu51o2ZBzYXOJllsSSwcC8w6xZ8wIRCE_tQrH6cKvyEgrNhNPkwOZ88xcVDVSk2oItAyTTzxBVlXqyKf8dRDd5MQEVxYjKIJvQx7N7WA2GMxk-PJ2G3sCnq-tZG4WdEKOnDLofTxM2hZqtFBgYjdFvRiS2Vq17jf473RpysLKcvBvq-EU3kWVZWOFjL5V2Ogbq1DI6dpbCEOQ0MPwCNeieuxojD41gBIHiXMgrjdFmpcmL1DnCjv9dR2q12TRAZ8e1mSANZAmo_f6oggf3SdPgsg_cVOb0DkWtP5d0i8MCYw50xX7_hizaPQDEBF-R8hkC-t_CHa2TkV_E55wqt-tgOv7q_r4KApv7KkcEk5o079MAQwa2vRHiLKAYMtZYsrnLgmJYgs3cq1_IvNcGrjLS85pYflIl9fmBTALjip_LABjaV1o_rv1NoNw0e_-wja_UVelteVx-xes63InyEvP9M5DAttaDuMCHXHZjBtmqt7A==', '!gAAAAABrQNWaSh2Sdae2zfsCeZQ6InX5RjjzKrZ2ZxGCCA6n9RgW-9RhxWS94W8ISdAiUgt4EBUA2HAgXsxc4OJZDnBaPKaV5oz60VjSKmCFC0EQa-yRekYduP7NlnsNUjDtSETm2V_Wx6hr3VKfaDiRM2Hr5-HY5SXs3l6xyl66p9Jev5XiYudXeBlMC49JNA59piy20hXy7sFFNjpQD_75wdgWE6dpjHof4blAGL6EWbQOUhqdZfHBYDI05OQhmODzTrz0HLue4sURinRb9cgmghymmTJka7D_CycaQEl9EUdiGXdCXujYIQWfbjncJ40Q8acqz2gLYGx1SUmQs_vetSDPtLBATuOx_vazF2jdOiHxVueZqWlzX-ulsPG5TDu4V1_e2LeKHF6hdxHxfzN8jraHanso-JK3DXyJ3N2KNyNpepXlsYkbY_pHWQLorxaC5gnYQqXx-Nv3Liwzpi52TL9CDWmmbQ==', NULL, NULL, NULL, NULL);
INSERT INTO public.deferral_task VALUES (1, 1799411088433803, 1799411097896904, 1799411097520818, NULL, NULL, 1799411097520814, 1799411097520814, NULL, NULL, 1799497497520814, 1799497497520814, NULL, 0, 3, 1, 0, 0, 0, 0, 39, 0, 0, 0, 0, 0, 'deferred', 'job', 'tests.released.airflow_operators.Job', 'default', NULL, NULL, NULL, '4	tests.released.airflow_operators.JobTrigger		', NULL, NULL, 'resume', 'tests.released.airflow_operators.JobTrigger', NULL, 'execution_timeout', NULL, NULL, NULL, NULL, '{"execution_timeout":86400000000,"retries":0,"retry_delay":300000000,"kill_grace":30000000,"trigger_rule":"all_success"}', '!gAAAAABrQNWQmJ9esxf1sG6GT0FPbSYOBMr3yy4D06rP1k1IU1x93eYUp-KgN2EFNjsGwkbUDVYQVxnNOXvLt_S4pcHtifSQ1AKN18fFcWDjzKrfvLvX5maOFmDXzgB6EAU-55Yc8Vr2G_PadUYxErGa1w-UCp0OUvaviMnFZ1WQhYH98cJBQicjSa1Jx_b3Kh3FHoU6_hRCa8jclYIw_RYCWExUWfg3q9DAGdrX-FgDgQaGUqWaWklnDQyDcsj4cC3SV6LNDSdnB7c5wmvHg9-d9CDoiNCgZee-AkcarSWsWu91FiOKud0AZq3dtoX0NuRok7mdYvX0K9kVkJk5pBJ_-AJSszPORNuKReUTaf7yfySXajLF9ussi-UWZwvRF3ob_p8dqrVMxEL2I84lcHLScfVMnZs-397dhlwKmfDkBuHL5moAFIHHyw9e7TLTpbwu21QzXIH0PPTfAe9T5XUkaNuDo5Xv5UOr8YG47CRAmCmR-p_9nUWUUxdyk4p0ZGxSqlXM_BpAkgrG9fCWRtGLWHV313Rs43vB5stU5pRZ2qAmQDn93xBQj9MQbsON7GgzGl9F-Tw-zWWFQSzerRRIDsqCcclOCHqFBgOnkGfgZd7AQkm0UdLSyB4fK2wP7DjYw8NarpEcKx1niwFGWfYCyVCrXzRBV7yxylM8_W1TssH1estcaARQcS7quOXP78O4G7-Mk6gFqPwPP19tZ8xOpZ8AJK3TTXRT8We-jKIUi5Ehd-bSQKh_9agmVCMV9QDWbjVp-x9hZFrFi3OSh8m99XqZU9lNyEXogy71yfZjWr4tE-ej4AcGxSdCjBR1VaIAgUP8ObPZrRQNJWb971EzOiDUcqKc6pPS1SS2W6Dm5l1I6486G1bphagnuJhW1U6W_rTcbC5oza9VPimSJcOf8Q4E_BPA87neNFTQ3n-sXKfEy9TMWUt5D_jZevGnPY7e96Xqt1SXW_2T7GzaMHoAdvI1mBh_D4vP2qlti1pn9lu6nOuYxxZOeZfHy5okixR_lCs9L6K2a14WCiy5NQz0R1PKkHsyfuM9hZQWOk5d26_bO7kY--srQybZMz_l6WkIOKLWfJAu_Q9IeHjLlnuiYuS0oSHU_g==', '!gAAAAABrQNWZ1E14GSx554aUM_Ri3mPVndA5YWXwY9TVtqqJbk5ugP02P3-eD1C6J05x63rh99VUfeH-OBThuPSAz5KyGxtHZRB1K7nc1dldljiE0YJ6HDhVctdtQ1RDzK-sEpodx68il5pqij43CFvDDuTeQpWsWSrv7kZfaC7un_67soxz_LKEoY3dohrKHTeMGGgIH-lLxKBZyryAsv-KWINKF72r0JdkWUm5HajBBNYifKL4yOPt1bY6Y2YbPMb5qJ20lVd_lLlDqmlAaM3kRadyAWN6aHDFM7VnAYpH9sZMcWNaXquOC6EiTlRnIB8FuHtQsNzDeB0iVZnMUcHVDZwT8sEpwhX5bxrlLBXFcFCrXA4vrsWwQuatqSYHwNb2c7nl466HFw6EWoaIutQbYAIHkaDfcKnhMqr5Sv8brlvY3mTAZrLoNb9UuwjAUV-2P9mzfFhY2_S8YlE1DcXMP2vRkr7w3KnTZsEGStqPJauDXK-mwuieiZVmkHhnNK4lMv367RNOzpBO5VQvHYFbv2go43byqIDvbGCPlIHl1rWsOsoMiQWmGSnL2PRcYJ71xQpq5qVYoFFvG8NySHN5ZinhG87Ezh1qToykNqn098XaqjnqfGGB8FEnsAjM7maj9lWfdEY8jDivIjU17s0LnFTy7ogGRHjUzwSfTLWCRaSVoDkj35xM5p5kT3FshxEslGJTS1uXorCZ9BXVxWCxh5RVnO1pUaIBLLeP5-8KfssiwzZuUNl6W7hdQikqrsB-I1OmMLYj4O9N3ZKZVjSM7wNFbC_jGCnqLCR6fkX0hjBcCZEYoML225HK1V-goOcFf9sXbO-s37X3UjJY6xlTLHYGwrOcnnHTIgssFTBc55snFO7N5nUGxUaoZM8BWaN1rTm5VgtH', NULL, '!gAAAAABrQNWZfn7MuPo5cwm8eHtuerrRRH0LSlMQBzf0CfhQB9xBm9hg63vTtt7RpyFwX6wPlVXw47FkwRiEOhXmXIDS3zEUXDSK4coT6uZsD2COxvojZwQlihpxa4ym62Uo_aLdy_vAZv_Vgd-kxpOKjmzgQSC_zB-DEiqG7Iv4WZ8LAo2IT66pxg_P2YPR8FaFjXAdNWotbLEZJgQtdJKpxd-f6z6V_CBEvh-NY2OlLQX2Lh9HuXjnZI5Er-kqT21dPjf12mJW8l5Jti_sRuRrZrYAwxjZ7ZF-2NUnmW6y8sxripPaidboLAH-xdEYFcfRwet1Rbb5DavvbAnu7UbzUbTIlxEQ4RmW3YUiv1HDI3dYE4GytbE_KhjCqb3oK4cVbnTCJN4T0zm_OuNN_vpkucehmTMERp804DmElNcTqokDGa3JkvhOeBjxIYhCRBXmoxHxQlBmXKR0kJ7X77rF3nWfnWZ4zKFPqqcbKatRhVqk8oszrP0bDHsd36p1oVuvHYZYfgXuLypGGafOlHGaVodPYq8JASOY8mOq76xBpT-97dAeWwijwKM_HjSkLbKDxga1zZ4OLT0ONOWyoEyP9gj5gLKEk4ChAb-z62VdQdHcXsYeOsH-KXl6FsLGow7PH8COwBObT6PzK-0VMCDNgDBY44Cpi0C5PwG4UaajYdtpa_J2DReNad9LFMobIxWzXYUk3e6WOZfG9Z2d51-SCJF_z6tkg0IAVd6ySt-Gnjvr4lq4TKiBjzll5lq76l77K-ZPE9SbkNR73Lo0jKDivT9O7j-SMdJU_8iFpNCEUMSbJcOlUQtKkOnwtUail_oE295k3cWyDy6MT6bosQUIV7o_apW__SX1Yy8FltzlZhdLloczpv8sl9Tew1Etqk4adxnZglQoUNcFIYAc5yKOjFL4or12wHIC5hGLogIkiV_0m9F6U-lCc-6ciNER9z7zQuS9m6JPMFgnBRZlHHsm8G9K8sXSvPZO5HMNb_DUEfs7l4pupxxp0-l3bP3Qv15mpsqnCkhr2yC38lKe1yFNvQdz83aliSNWisP_kucyc6_XofZpd2ww2eVZ5kOMD6KMAqN_KGlR3lhkIpwP-_i84EEcmnPr40A2xKXXne15rjeg-bfG3F3YvgjwS2A-69pMiO8aBnU8m2_i8uBCaySldcWirkZYXHnq-BXuP0wTPr0xDHmzd-dlDBqs2Janmlr9ZYLKahd3QIPZB1H0VTPSEsGn1mv1SzedV0CUzolrezQy2YdIFYmP1JDvWBENMhScBbcRdAg5X_ej3frHtJxbsj99gb4Oi-W1782tfIg-h67_fV9dKVxf7a9WppSAXLRMuFw6ru1eJ7wLrnOsx67r8EKKnPrPyUyivSfs6IoBwyY5JMIuvbYTVSnCr5n9vvVBLLFO6_pEaukTT1NLMJmn51YO2IBNTL7ljj5mvIn44mwjcR6j_bx_ghrMsZ9BwlqFZg2wRyQysObUvl1uy-V0lNa5-5t6VqRgwei92KxbmDWCNtMxAvAoJQlzqOAot92fhxK8Ft2wixabILV6XZuJAeN8BnpVp2WHrffv73JVyA7Gnfew4MskcOtY6XxM9dy9IZbeoACyl92_6Ll6VDB-aytM_1CCEqBhO9DJv7PzlCtdkvQ9TXMrtMvsjFPtDNU4OLQr32BB_pUaOMO6hVN2wOWRX0R59fSJvG4_vReZlGC9G-IfEiku9ma2otDnjgEVDwHh2MnybzaM7jQsIKDQZyePJ-oAuZ8znNKih6Aaxv5-_RbnI19OuM2WIeAjavHp3imLeden', '!gAAAAABrQNWZ0WylGJwmo0VZBKNYNpsLeisRn3XCe7MYRx2-Cftp9qi8JsPBoHmPC4ip_K5sEJwllXiGl7sIbJVxDpJBKmTFe3EMiPSuAe-VFBvmoLRSb0OHlX7KxAO7gH8LOIGYQDgTKB5YnjqOfAWA72LdnW0LKYVJkdH0ci42zqHTmWeNkkTiOGxfbNwE3HoGzyCRSVwl5bu6I3_o_9WKRi1twBLBtP_G7W-micJs18Io0V_cm7zGuchaj82dDxwKWurGUMp7FbBmqhqTxEq1w-UeFq_iJ2hCZGGgy0ZLWVbyxqW4FGfDS56Z77qu_uB5_sdf5bqEtkI9O9mPSp7m4X3URNAiKyWRsy-J4EFmBz3vS62MNsfub48eEE1LLQ18noxiRCrnG6RnmSZ2rCUJx4mwY3l-AZAdk40fUSnzcDiBOgtEWHBedwxHoIpru9jl7UdAc7SLfpbFJIXniYTANOZY8jXJbg==', NULL, NULL, NULL, NULL);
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
