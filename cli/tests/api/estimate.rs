//! Compares the cost estimate with the capacity units that a simulated fleet consumes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use alerting::notify::Notifier;
use pricing::model::Fleet;
use thingstead::serve::next_batch;

use crate::support::*;

/// Read and write units by table. A table's units include those of its indexes.
type ByTable = BTreeMap<String, [f64; 2]>;

/// Installs a hook that adds up the consumed units, apart from the tick's queries for due jobs.
fn meter_tables(app: &App) -> Arc<Mutex<ByTable>> {
    let by_table = Arc::new(Mutex::new(ByTable::new()));
    let meter = by_table.clone();
    app.proxy.hook(move |call| {
        let meter = meter.clone();
        async move {
            let is_write =
                !["GetItem", "BatchGetItem", "Query", "Scan"].contains(&call.operation.as_str());
            let is_counted = !call.is("Query", "jobs/index/due_index");
            let answer = call.forward().await;
            for consumed in template::each(&answer.body["ConsumedCapacity"])
                .iter()
                .filter(|_| is_counted)
            {
                let table = consumed["TableName"]
                    .as_str()
                    .unwrap()
                    .trim_start_matches("iot-")
                    .to_owned();
                let units = consumed["CapacityUnits"].as_f64().unwrap();
                meter.lock().unwrap().entry(table).or_default()[usize::from(is_write)] += units;
            }
            answer
        }
    });
    by_table
}

/// Simulates two days, and returns the read and write units of the second. The first day gives the
/// worker a whole day to pack.
async fn consumed(fleet: Fleet) -> ([f64; 2], ByTable) {
    let app = App::with_domain().await;
    let mut keys = Vec::new();
    let mut random = fastrand::Rng::with_seed(1);
    app.patch(
        "/v1/domains/acme",
        json!({"retention": fleet.has_retention.then_some("30d")}),
    )
    .await
    .is(200);
    for thing in 0..fleet.things as usize {
        let created = app
            .post(
                "/v1/domains/acme/things?keys=true",
                json!({"thing": format!("greenhouse-{thing:05}")}),
            )
            .await;
        keys.push((
            app.with_token(created["token"].as_str().unwrap()),
            METRICS.replace("t1", created["thing"].as_str().unwrap()),
        ));
    }
    app.advance(12 * 3_600);
    let period = (fleet.interval * fleet.batch) as i64;
    let mut units = [0.0; 2];
    let step = period / keys.len() as i64;
    let mut levels = vec![2_000; fleet.fields as usize];
    let mut meter = None;
    for (second, (key, path)) in (-24 * 3_600..24 * 3_600)
        .step_by(step as usize)
        .zip(keys.iter().cycle())
    {
        if second >= 0 {
            meter.get_or_insert_with(|| meter_tables(&app));
        }
        let mut reading = |age: i64| {
            levels
                .iter_mut()
                .for_each(|level| *level += random.i32(-9..=9));
            let values = levels.iter().enumerate().map(|(field, level)| {
                (format!("field{field:03}"), json!(f64::from(*level) / 100.0))
            });
            Value::from_iter(values.chain([(
                "timestamp".into(),
                json!(app.now().as_second() - age * fleet.interval as i64),
            )]))
        };
        let cost = key
            .post(
                path,
                Value::from_iter((0..fleet.batch as i64).rev().map(&mut reading)),
            )
            .await
            .is(200)
            .cost();
        let worker = app.worker_system();
        next_batch(&worker, &app.proxy.stream, false).await.unwrap();
        // Idle ticks cost the same for any fleet, so they are left out of both the measurement and
        // the estimate.
        let ticks = second % 3_600 < step && second % 3_600 >= 0;
        if ticks {
            run_tick(&worker, &Notifier::default()).await.unwrap();
        }
        if second >= 0 {
            let used = worker.store().usage();
            units = [
                units[0] + cost[0] + used.read - if ticks { 8.0 } else { 0.0 },
                units[1] + cost[1] + used.write,
            ];
        }
        app.advance(step);
    }
    let by_table = meter.unwrap().lock().unwrap().clone();
    (units, by_table)
}

#[tokio::test]
async fn estimated_units_are_within_a_tenth_of_what_a_fleet_consumes() {
    let small = Fleet {
        things: 2.0,
        interval: 300.0,
        fields: 3.0,
        batch: 1.0,
        has_retention: false,
        time_index: false,
    };
    let idle = Fleet {
        things: 0.0,
        ..small
    }
    .usage()
    .read_units;
    let app = App::new().await;
    let worker = app.worker_system();
    run_tick(&worker, &Notifier::default()).await.unwrap();
    assert_eq!(idle, 1_440.0 * worker.store().usage().read);

    let mut misses = Vec::new();
    for fleet in [
        small,
        Fleet {
            things: 1.0,
            interval: 60.0,
            batch: 10.0,
            fields: 8.0,
            has_retention: true,
            ..small
        },
        Fleet {
            things: 1.0,
            interval: 600.0,
            fields: 120.0,
            ..small
        },
        Fleet {
            things: 4.0,
            interval: 3_600.0,
            ..small
        },
        Fleet {
            things: 1.0,
            interval: 30.0,
            batch: 120.0,
            ..small
        },
    ] {
        let ([read, write], by_table) = consumed(fleet).await;
        let usage = fleet.usage();
        let ratios = [(usage.read_units - idle) / read, usage.write_units / write];
        println!("{fleet:?}: {read} and {write} units; estimate / consumed {ratios:.3?}");
        misses.extend(
            ratios
                .into_iter()
                .filter(|ratio| (ratio - 1.0).abs() > 0.1)
                .map(|ratio| format!("{fleet:?}: {ratio}")),
        );

        // Provisioned capacity is sized table by table. A table may be off by a tenth of the
        // fleet's units.
        for (name, [table_read, table_write]) in by_table {
            let parts = || {
                usage
                    .tables
                    .iter()
                    .filter(|table| table.name.split('/').next() == Some(name.as_str()))
            };
            let reads = parts()
                .filter(|table| table.name == name)
                .map(|table| table.reads.units())
                .sum::<f64>();
            let writes = parts().map(|table| table.writes.units()).sum::<f64>();
            let line = format!(
                "{name}: {table_read} and {table_write} units; estimate {reads:.1} and {writes:.1}"
            );
            println!("  {line}");
            if (reads - table_read).abs() > 0.1 * read || (writes - table_write).abs() > 0.1 * write
            {
                misses.push(line);
            }
        }
    }
    assert!(misses.is_empty(), "{misses:?}");
}
