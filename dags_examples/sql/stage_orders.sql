-- Lineage passes through the temporary table, which is no dataset.
CREATE TEMP TABLE paid AS
SELECT * FROM raw.orders WHERE status = 'paid' AND ordered_at::date = '{{ ds }}';

INSERT INTO staging.orders
SELECT order_id, customer_id, ordered_at::date, amount * to_eur
FROM paid JOIN raw.rates r ON r.currency = paid.currency AND r.day = ordered_at::date;
