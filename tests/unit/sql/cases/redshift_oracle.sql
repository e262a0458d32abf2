-- dialect: redshift
-- table: a(id, x, y)
-- table: b(id, a_id, z)
-- table: t(id, p, q)
-- table: ev(id, doc)

-- case: a hash makes a temporary table
-- expect: t.p <- a.x, b.z
CREATE TABLE #w DISTSTYLE ALL COMPOUND SORTKEY (x) AS SELECT x FROM a; SELECT z INTO #v FROM b;
INSERT INTO t (p) (SELECT x FROM #w UNION SELECT z FROM #v)

-- case: ALTER TABLE APPEND
-- expect: t.id <- a.id
CREATE TABLE w (id INT ENCODE az64) DISTKEY (id); INSERT INTO w SELECT id FROM a; ALTER TABLE t APPEND FROM w FILLTARGET; DROP TABLE w

-- case: MERGE REMOVE DUPLICATES
-- expect: t.id <- a.id; t.p <- a.x; t.q <- a.y
-- reads: t
MERGE INTO t USING a ON t.id = a.id REMOVE DUPLICATES

-- case: SUPER is navigated and unnested
-- expect: n.city <- ev.doc; n.sku <- ev.doc; n.v <- ev.doc
CREATE TABLE n AS SELECT e.doc.address.city, i.sku, v FROM ev e, e.doc.items i AT pos, UNPIVOT e.doc AS v AT k

-- case: UNLOAD with escaped and dollar quotes
-- expect: s3://out/a_.x <- a.x; s3://out/b.z <- b.z
UNLOAD ('SELECT x FROM a WHERE y = \'u\'') TO 's3://out/a_' CREDENTIALS '***';
UNLOAD ($$ SELECT z FROM b WHERE z = 'u'; $$) TO 's3://out/b/' IAM_ROLE default

-- case: functions of its own
-- catalog: none
-- expect: n.l <- a.x; n.c <- a.y; n.d <- a.y; n.k <- a.id
CREATE TABLE n AS SELECT TOP 5 LISTAGG(DISTINCT x, ',') WITHIN GROUP (ORDER BY id) l, APPROXIMATE COUNT(DISTINCT y) c,
  DATE_PART(dow, y) d, DECODE(x, 1, id, 0) k, SYSDATE s FROM a

-- case: DELETE without FROM, and a materialized view
-- expect: v.x <- a.x
-- writes: t
DELETE t; CREATE MATERIALIZED VIEW v BACKUP NO AUTO REFRESH YES AS SELECT x FROM a; REFRESH MATERIALIZED VIEW v

-- case: Oracle's outer joins, sequences and binds
-- dialect: oracle
-- expect: t.p <- a.x; t.q <- b.z
INSERT /*+ APPEND */ INTO t SELECT seq.NEXTVAL, NVL(x, q'[it's]'), z FROM a, b
WHERE a.id = b.a_id (+) AND ROWNUM < :1 AND y > SYSDATE - :days LOG ERRORS INTO err$_t REJECT LIMIT UNLIMITED

-- case: Oracle's MERGE
-- dialect: oracle
-- expect: t.p <- a.x; t.id <- a.id
-- reads: t
MERGE INTO t d USING (SELECT * FROM a) s ON (d.id = s.id)
WHEN MATCHED THEN UPDATE SET d.p = s.x WHERE s.y > 0 DELETE WHERE s.y = 9
WHEN NOT MATCHED THEN INSERT (d.id) VALUES (s.id) WHERE s.y > 1

-- case: Oracle's blocks
-- dialect: oracle
-- expect: t.p <- a.x; t.q <- b.z
-- gap: procedure pkg.run
CREATE OR REPLACE PROCEDURE p IS n NUMBER; BEGIN DELETE FROM a; END;
/
DECLARE hi a.x%TYPE; CURSOR c IS SELECT z FROM b; BEGIN
  SELECT MAX(x) INTO hi FROM a; EXECUTE IMMEDIATE 'TRUNCATE TABLE t';
  FOR r IN c LOOP INSERT INTO t (p, q) VALUES (hi, r.z); END LOOP; pkg.run(1); DBMS_OUTPUT.PUT_LINE('x'); COMMIT; END;
/

-- case: Oracle's KEEP, MINUS and updatable subqueries
-- dialect: oracle
-- expect: n.v <- a.x; t.p <- a.y
-- reads: b, t
CREATE TABLE n NOLOGGING PARALLEL 4 AS SELECT MAX(x) KEEP (DENSE_RANK LAST ORDER BY y) v FROM a MINUS SELECT z FROM b;
UPDATE (SELECT t.p old, a.y new FROM t JOIN a ON a.id = t.id) SET old = new

-- case: Oracle's schema setting and links
-- dialect: oracle
-- expect: o.n.x <- a.x
-- gap: database link
ALTER SESSION SET CURRENT_SCHEMA = o; CREATE TABLE n AS SELECT x FROM s.a; SELECT * FROM b@far

-- case: no dialect
-- dialect: ansi
-- expect: t.p <- a.x
INSERT INTO T (P) SELECT "x" FROM a WHERE y = ?

-- case: a dialect that only the parser knows
-- dialect: clickhouse
-- expect: t.p <- a.x
INSERT INTO t (p) SELECT argMax(x, x) FROM a FINAL PREWHERE y > 0

-- case: methods of XML values
-- dialect: oracle
-- expect: n.v <- a.x
CREATE TABLE n AS SELECT XMLAGG(XMLELEMENT(e, x, ',').EXTRACT('//text()') ORDER BY y).getClobVal() AS v FROM a

-- case: FORALL over a collection, and whole records
-- dialect: oracle
-- expect: t.id <- a.id; t.p <- a.x; t.q <- a.y; ev.doc <- a.y; b.id <- a.id; b.a_id <- a.x; b.z <- a.y
DECLARE TYPE list IS TABLE OF a%ROWTYPE; found list;
BEGIN
  SELECT * BULK COLLECT INTO found FROM a;
  FORALL i IN 1 .. found.COUNT INSERT INTO t VALUES found(i);
  FORALL i IN INDICES OF found SAVE EXCEPTIONS UPDATE ev SET doc = found(i).y;
  FOR r IN (SELECT * FROM a) LOOP UPDATE b SET ROW = r; END LOOP;
END;
