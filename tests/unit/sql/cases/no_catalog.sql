-- dialect: postgres
-- catalog: none

-- case: one table owns every column
-- expect: n.x <- a.x; n.v <- a.x, a.y
CREATE TABLE n AS SELECT x, x + y AS v FROM a

-- case: a bare column of a join is not guessed
-- expect: n.z <- b.z
-- reads: a
-- gap: column x may belong to db.s.a or db.s.b
CREATE TABLE n AS SELECT x, b.z FROM a JOIN b ON a.id = b.id

-- case: a qualified use elsewhere proves a bare column's table
-- expect: n.x <- a.x
-- reads: b
CREATE TABLE n AS SELECT x FROM a JOIN b ON a.x = b.id

-- case: a subquery's own column wins over an unknown table
-- expect: n.v <- b.z; n.x <- a.x
CREATE TABLE n AS SELECT v, x FROM a, (SELECT z AS v FROM b) q

-- case: a name passes through stars
-- expect: n.x <- a.x; n.v <- a.y
CREATE TABLE n AS WITH c AS (SELECT *, y AS v FROM a), d AS (SELECT c.* FROM c) SELECT x, v FROM d

-- case: a star into a table is a gap, and the rest is kept
-- expect: n.v <- a.y
-- gap: * cannot be expanded
CREATE TABLE n AS SELECT *, y AS v FROM a

-- case: positions are counted from both ends of a star
-- expect: t.first <- a.x; t.last <- a.y
-- gap: * cannot be expanded
INSERT INTO t (first, m1, m2, last) SELECT x, a.*, y FROM a

-- case: a union of stars pairs columns by position, which is unknown
-- expect: n.x <- a.x
-- reads: b
-- gap: cannot be paired
CREATE TABLE n AS SELECT x FROM (SELECT * FROM a UNION ALL SELECT * FROM b) u

-- case: a star passes through a temporary table
-- expect: t.p <- a.x, b.z
CREATE TEMP TABLE w AS SELECT * FROM a; UPDATE w SET x = b.z FROM b WHERE b.id = w.id; INSERT INTO t (p) SELECT x FROM w

-- case: USING proves a column of both tables
-- expect: n.id <- a.id, b.id
CREATE TABLE n AS SELECT id FROM a JOIN b USING (id)

-- case: a doubt that reaches no output is no gap
-- reads: a, b
SELECT x FROM a, b

-- case: GROUP BY and ORDER BY can name an alias
-- typed: n.m <- a.x TRANSFORMATION; n.c <- a.y AGGREGATION; n <- a.x GROUP_BY, a.y SORT
CREATE TABLE n AS SELECT lower(x) AS m, sum(y) AS c FROM a GROUP BY m ORDER BY c

-- case: a block's variable is no column
-- typed: t.p <- a.x IDENTITY; t <- a.y FILTER
DO $$ DECLARE since date := now(); BEGIN INSERT INTO t (p, q) SELECT x, since FROM a WHERE y > since; END $$

-- case: a column alias list hides the unknown names
-- writes: n
-- reads: a
-- gap: * cannot be expanded
-- gap: may belong
-- reads: b
CREATE TABLE n AS SELECT k, v FROM a AS r (k), b

-- case: MERGE's insert sees only the source
-- expect: t.p <- a.x
-- reads: t
MERGE INTO t USING a ON t.id = a.id WHEN NOT MATCHED THEN INSERT (p) VALUES (x)

-- case: a column that is named like its table is no row
-- expect: n.total <- revenue.revenue; m.id <- a.id
-- gap: * cannot be expanded
CREATE TABLE n AS SELECT sum(revenue) AS total FROM revenue; CREATE TABLE m AS SELECT id, to_jsonb(a) AS doc FROM a

-- case: f1 CTEs appear nowhere
-- dialect: bigquery
-- expect: mart.daily.shop <- raw.sales.shop
-- reads: ref.shops
INSERT INTO mart.daily (shop, n) WITH live AS (SELECT id FROM ref.shops),
agg AS (SELECT s.shop, COUNT(*) n FROM raw.sales s JOIN live ON live.id = s.shop GROUP BY 1) SELECT shop, n FROM agg

-- case: f2 tables that only a subquery names
-- expect: big.shop <- sales.shop; hits.id <- visits.id; audit.n <- parcels.id
-- reads: caps, pages, promos
-- gap: columns of db.s.big are unknown
-- gap: columns of db.s.hits are unknown
INSERT INTO big SELECT shop FROM sales GROUP BY shop HAVING sum(amt) > (SELECT max(cap) FROM caps);
INSERT INTO hits SELECT v.id FROM visits v JOIN pages p ON p.id = v.page AND p.id IN (SELECT page FROM promos);
INSERT INTO audit (n) VALUES ((SELECT max(id) FROM parcels))

-- case: f3 a star over a subquery
-- expect: slim.id <- people.id; slim.city <- people.city
-- gap: taken to have the names of the query's
INSERT INTO slim SELECT q.* FROM (SELECT id, city FROM people) q

-- case: f4 unloading to a bucket and to a stage
-- dialect: snowflake
-- reads: shop.pub.orders
-- expect: s3://exports/eu.id <- shop.pub.orders.id; @stage/eu.id <- shop.pub.orders.id
COPY INTO 's3://exports/eu/' FROM (SELECT id FROM shop.pub.orders WHERE eu);
COPY INTO @stage/eu/ FROM (SELECT id FROM shop.pub.orders WHERE eu)

-- case: f5 loading from a bucket
-- dialect: redshift
-- reads: s3://landing/trips/a.csv
-- writes: trips
COPY trips (id, km) FROM 's3://landing/trips/a.csv' IAM_ROLE 'arn:aws:iam::1:role/r' CSV

-- case: f6 a temporary table
-- expect: ledger.id <- payments.id; ledger.amt <- payments.amt; ledger.cur <- rates.cur
CREATE TEMP TABLE w AS SELECT id, amt FROM payments;
INSERT INTO ledger (id, amt, cur) SELECT w.id, w.amt, r.cur FROM w JOIN rates r ON r.id = w.id

-- case: f7 an insert that reads its target
-- expect: seen.id <- fresh.id
-- reads: seen
INSERT INTO seen (id) SELECT f.id FROM fresh f LEFT JOIN seen s ON s.id = f.id WHERE s.id IS NULL

-- case: f8 UNPIVOT invents no column
-- dialect: snowflake
-- expect: tall.meter <- readings.meter; tall.kwh <- readings.am, readings.pm
INSERT INTO tall (meter, slot, kwh) WITH w AS (SELECT meter, am, pm FROM readings)
SELECT meter, slot, kwh FROM w UNPIVOT (kwh FOR slot IN (am, pm))

-- case: f9 a joined delete
-- dialect: mysql
-- reads: carts, banned
-- writes: carts
DELETE c FROM carts c JOIN banned b ON b.uid = c.uid

-- case: f10 a variable that the script sets
-- dialect: hive
-- expect: lake.tally.n <- lake.clicks.n
-- gap: columns of lake.tally are unknown
SET src=lake.clicks; INSERT OVERWRITE TABLE lake.tally SELECT n FROM ${hiveconf:src}

-- case: f10 a variable that it does not
-- dialect: hive
-- writes: lake.tally
-- gap: holds a variable
INSERT OVERWRITE TABLE lake.tally (n) SELECT n FROM lake.${hiveconf:src}_v2

-- case: MySQL's SET may name a column of any joined table
-- dialect: mysql
-- expect: t.p <- a.x
-- reads: t
-- gap: taken to be the first table's
UPDATE t JOIN a ON a.id = t.id SET p = a.x
