-- dialect: postgres
-- table: a(id, x, y)
-- table: b(id, a_id, z)
-- table: t(id, p, q)

-- case: identity, transformation and aggregation
-- typed: n.id <- a.id IDENTITY; n.u <- a.x TRANSFORMATION; n.v <- a.y AGGREGATION; n <- a.id GROUP_BY, a.x GROUP_BY
CREATE TABLE n AS SELECT (id), x::text AS u, sum(y) + 1 AS v FROM a GROUP BY 1, u

-- case: the strongest step of a path counts
-- typed: n.v <- a.x AGGREGATION
CREATE TABLE n AS SELECT v FROM (SELECT -m AS v FROM (SELECT max(x) AS m FROM a) p) q

-- case: joins, filters and sorts shape the whole table
-- typed: n.x <- a.x IDENTITY; n <- a.id JOIN, b.a_id JOIN, b.z FILTER, t.p FILTER, t.q FILTER, a.y SORT
CREATE TABLE n AS SELECT x FROM a JOIN b ON b.a_id = a.id WHERE z IN (SELECT p FROM t WHERE q > 0) ORDER BY y

-- case: windows and conditions shape one column
-- typed: n.r <- a.x WINDOW, a.y WINDOW; n.l <- a.id TRANSFORMATION, a.x WINDOW
-- typed: n.c <- a.x CONDITIONAL, a.y TRANSFORMATION; n.f <- a.id AGGREGATION, a.y CONDITIONAL
CREATE TABLE n AS SELECT rank() OVER (w ORDER BY y) AS r, lag(id) OVER w AS l, CASE x WHEN 1 THEN y END AS c,
  sum(id) FILTER (WHERE y > 0) OVER () AS f FROM a WINDOW w AS (PARTITION BY x)

-- case: an aggregate's order, and an ordered set
-- typed: n.l <- a.x AGGREGATION, a.y SORT; n.m <- a.id AGGREGATION; n.g <- a.x AGGREGATION, a.id SORT
CREATE TABLE n AS SELECT array_agg(x ORDER BY y) AS l, percentile_cont(0.5) WITHIN GROUP (ORDER BY id) AS m,
  string_agg(DISTINCT x, ',' ORDER BY id) AS g FROM a

-- case: hashes and counts mask, also through a temporary table
-- typed: n.h <- a.x TRANSFORMATION masked; n.c <- a.y AGGREGATION masked
-- typed: n.both <- a.id TRANSFORMATION masked, a.id TRANSFORMATION
CREATE TEMP TABLE w AS SELECT md5(lower(x)) AS h, count(DISTINCT y) AS c, count(*) AS k, sha256(id) || id AS both FROM a;
CREATE TABLE n AS SELECT * FROM w

-- case: a scalar subquery's filter shapes its own column
-- typed: n.v <- b.z AGGREGATION, b.a_id FILTER, a.id FILTER; n.e <- t.p CONDITIONAL, a.x CONDITIONAL
CREATE TABLE n AS SELECT (SELECT max(z) FROM b WHERE a_id = a.id) AS v, EXISTS (SELECT * FROM t WHERE p = x) AS e FROM a

-- case: a column that is named and never used is a bare reference
-- typed: n.x <- a.x IDENTITY; n <- a.y REFERENCE, b.z FILTER, a.x FILTER, b.id REFERENCE
CREATE TABLE n AS WITH c AS (SELECT x, y FROM a), d AS (SELECT id, z FROM b) SELECT x FROM c WHERE x IN (SELECT z FROM d)

-- case: a star's unused columns are not referred to
-- typed: n.x <- a.x IDENTITY
CREATE TABLE n AS SELECT x FROM (SELECT * FROM a) q

-- case: a temporary table's filter reaches the lasting one
-- typed: n.x <- a.x IDENTITY; n <- a.y FILTER
CREATE TEMP TABLE w AS SELECT x FROM a WHERE y > 0; CREATE TABLE n AS SELECT x FROM w

-- case: DELETE has only filters
-- typed: t <- t.id FILTER, a.id FILTER
DELETE FROM t USING a WHERE a.id = t.id

-- case: ORDER BY prefers the alias and GROUP BY the column
-- typed: n.x <- a.y AGGREGATION; n <- a.x GROUP_BY, a.y SORT
CREATE TABLE n AS SELECT max(y) AS x FROM a GROUP BY x ORDER BY x

-- case: QUALIFY and GROUP BY ALL
-- dialect: snowflake
-- typed: n.x <- a.x IDENTITY; n.v <- a.y AGGREGATION; n <- a.x GROUP_BY, a.y FILTER
CREATE TABLE n AS SELECT x, sum(y) v FROM a GROUP BY ALL QUALIFY rank() OVER (ORDER BY v) = 1

-- case: a CTE is needed even if only a dead select item reads it
-- typed: n.id <- a.id IDENTITY; n <- b.z REFERENCE, t.p REFERENCE
CREATE TABLE n AS WITH c AS (SELECT z FROM b)
SELECT id FROM (SELECT id, (SELECT 1 FROM c) AS dead, (WITH idle AS (SELECT p FROM t) SELECT 1) AS too FROM a) q

-- case: a subscript chooses among structs, and keeps their fields apart
-- dialect: bigquery
-- typed: n.x <- a.x IDENTITY, a.id CONDITIONAL; n <- a.y REFERENCE
CREATE TABLE n AS SELECT s.x FROM (SELECT [STRUCT(x, y)][OFFSET(id)] s FROM a)
