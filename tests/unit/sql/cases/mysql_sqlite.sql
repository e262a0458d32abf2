-- dialect: mysql
-- table: a(id, x, y)
-- table: b(id, a_id, z)
-- table: t(id, p, q)

-- case: ON DUPLICATE KEY UPDATE with VALUES()
-- expect: t.id <- a.id; t.p <- a.x; t.q <- a.x, a.y
INSERT LOW_PRIORITY IGNORE t (id, p) SELECT id, x FROM a ON DUPLICATE KEY UPDATE q = VALUES(t.p) + a.y

-- case: ON DUPLICATE KEY UPDATE with a row alias
-- expect: t.p <- a.x; t.q <- a.x
INSERT INTO t (id, p) VALUES (1, (SELECT max(x) FROM a)) AS new ON DUPLICATE KEY UPDATE q = new.p

-- case: INSERT SET and REPLACE
-- expect: t.p <- a.x; b.z <- a.y
INSERT INTO t SET id = 1, p = (SELECT max(x) FROM a); REPLACE b (z) SELECT y FROM a

-- case: one UPDATE of two tables
-- expect: t.p <- a.x; a.y <- t.q
UPDATE t, a SET p = x, y = q WHERE a.id = t.id

-- case: UPDATE from a subquery
-- expect: t.p <- b.z
-- reads: t
UPDATE t JOIN (SELECT a_id, sum(z) v FROM b GROUP BY 1) g ON g.a_id = t.id SET t.p = g.v

-- case: DELETE from two tables, in both forms
-- reads: a, b, t
-- writes: a, b
DELETE a.*, x FROM a JOIN b x ON x.a_id = a.id; DELETE FROM a, b USING a JOIN b JOIN t WHERE t.id = a.id

-- case: CREATE TABLE SELECT matches declared columns by name
-- expect: n.x <- a.x; n.y <- a.y
CREATE TABLE n (k INT AUTO_INCREMENT, y INT, PRIMARY KEY (k), KEY by_y (y)) ENGINE = InnoDB SELECT x, y FROM a

-- case: a view with its options
-- expect: v.x <- a.x
CREATE ALGORITHM = MERGE DEFINER = `root`@`%` SQL SECURITY INVOKER VIEW v AS SELECT `x` FROM a USE INDEX (i)

-- case: USE, comments and strings
-- expect: o.n.v <- a.x
USE o; # it's a comment
CREATE TABLE n AS SELECT CONCAT(x, "y", 'it\'s; ', 1--1) v FROM s.a /*!50100 ; */

-- case: files
-- reads: file:///in/t.csv, a
-- writes: t
-- expect: file:///out/a.csv.x <- a.x
LOAD DATA LOCAL INFILE '/in/t.csv' REPLACE INTO TABLE t FIELDS TERMINATED BY ',' (id, @v) SET p = @v;
SELECT x INTO OUTFILE '/out/a.csv' FIELDS TERMINATED BY ',' FROM a

-- case: user variables
-- expect: t.p <- a.x; t.q <- b.z
SET @hi := (SELECT max(x) FROM a), NAMES utf8; SELECT min(z) FROM b INTO @lo; INSERT INTO t (p, q) VALUES (@hi, @lo)

-- case: DELIMITER around a procedure
-- reads: b
DELIMITER $$
CREATE PROCEDURE p() BEGIN IF 1 THEN DELETE FROM a; END IF; DELETE FROM t; END$$
DELIMITER ;
SELECT * FROM b, dual

-- case: GROUP_CONCAT and JSON_TABLE
-- expect: n.l <- a.x; n.v <- a.y
CREATE TABLE n AS SELECT GROUP_CONCAT(DISTINCT x ORDER BY id SEPARATOR ',') l, j.v
FROM a, JSON_TABLE(y, '$[*]' COLUMNS (v INT PATH '$' DEFAULT '0' ON EMPTY NULL ON ERROR)) j GROUP BY j.v WITH ROLLUP

-- case: a column is added in the middle
-- expect: t.id <- a.id; t.k <- a.x; t.r <- a.y; t.q <- a.y
ALTER TABLE t ADD k INT AFTER id, CHANGE p r INT, ADD INDEX i (q); INSERT INTO t SELECT *, y FROM a

-- case: SQLite's upsert, REPLACE and brackets
-- dialect: sqlite
-- expect: t.id <- a.id; t.q <- a.id; b.z <- a.x
-- reads: t
INSERT INTO t (id) SELECT [id] FROM a WHERE y = "text" AND x = :x AND id = ?1 ON CONFLICT (id) DO UPDATE SET q = excluded.id;
INSERT OR REPLACE INTO b (z) SELECT `x` FROM a; PRAGMA foreign_keys = ON; SELECT * FROM sqlite_master

-- case: SQLite's triggers, temporary tables and json_each
-- dialect: sqlite
-- expect: t.p <- a.x
CREATE TRIGGER g AFTER INSERT ON a BEGIN DELETE FROM b; DELETE FROM t; END;
CREATE TABLE temp.w AS SELECT e.value v FROM a, json_each(a.x) e; UPDATE OR IGNORE t SET p = v FROM w

-- case: a variable that is set inside a query
-- expect: t.p <- a.x; t.q <- a.x
INSERT INTO t (p) SELECT @total := @total + x FROM a; INSERT INTO t (q) VALUES (@total)

-- case: REPLACE after WITH, and a second ON CONFLICT
-- dialect: sqlite
-- expect: t.p <- a.x; b.id <- a.id; b.z <- a.id
-- reads: b
WITH c AS (SELECT x FROM a) REPLACE INTO t (p) SELECT x FROM c;
INSERT INTO b (id) SELECT id FROM a WHERE true ON CONFLICT (id) DO UPDATE SET z = excluded.id ON CONFLICT DO NOTHING

-- case: the new row's column aliases need no qualifier
-- expect: t.p <- a.x; t.q <- a.x
INSERT INTO t (id, p) VALUES (1, (SELECT max(x) FROM a)) AS new (i, j) ON DUPLICATE KEY UPDATE q = j
