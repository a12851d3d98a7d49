//! Dictionaries and the decode budget.

use fastrand::Rng;

use super::*;

/// Widgets of one generation share 2 kB that compress only with a dictionary.
fn widget(generation: u64, number: usize) -> Value {
    let mut rng = Rng::with_seed(generation);
    let shared: String = (0..2048).map(|_| rng.alphanumeric()).collect();
    json!({ "metadata": { "name": format!("w{number}") }, "spec": shared })
}

fn pack_many(packer: &Packer, generation: u64, count: usize) -> Vec<Object> {
    let bytes = serde_json::to_vec(&widget(generation, 0)).unwrap();
    let pack = |_| packer.pack(Encoded::json(&bytes)).unwrap();
    (0..count).map(pack).collect()
}

fn spec(object: &Object) -> Value {
    object.view::<Value>().decode_whole().unwrap()["spec"].take()
}

fn widgets(budget: &std::sync::Arc<DecodeBudget>, count: usize) -> Vec<Object<Value>> {
    let packer = packer(budget);
    let pack = |number| pack(&packer, &widget(0, number)).into_view();
    (0..count).map(pack).collect()
}

fn hits_of(budget: &DecodeBudget, objects: &[Object<Value>]) -> usize {
    let before = budget.stats().hits;
    objects.iter().for_each(|it| drop(it.decode().unwrap()));
    (budget.stats().hits - before) as usize
}

/// How many such objects fit into an unused budget of 400 kB.
fn count_fitting(budget: &DecodeBudget, object: &Object<Value>) -> usize {
    object.decode().unwrap();
    400_000 / budget.stats().bytes
}

#[test]
fn a_dictionary_is_made_for_a_large_store_and_renewed_when_objects_drift() {
    let packer = packer(&DecodeBudget::new(0));
    let first = pack_many(&packer, 0, 4000);
    let (plain, oldest) = (&first[0], &first[3999]);
    assert!(oldest.stored_bytes() * 4 < plain.stored_bytes());
    assert!(packer.renew(oldest).is_none());

    for generation in 1..=4 {
        let drifted = pack_many(&packer, generation, 7000);
        assert!(drifted[0].stored_bytes() > 1024);
        assert!(drifted[6999].stored_bytes() * 4 < drifted[0].stored_bytes());
        for object in drifted.iter().step_by(97) {
            assert_eq!(spec(object), widget(generation, 0)["spec"]);
        }
    }
    let renewed = packer.renew(oldest).unwrap();
    assert!(packer.renew(&renewed).is_none());
    for object in [plain, oldest, &renewed] {
        assert_eq!(spec(object), widget(0, 0)["spec"]);
    }
}

#[test]
fn a_store_of_a_hundred_objects_already_has_a_dictionary() {
    let objects = pack_many(&packer(&DecodeBudget::new(0)), 0, 100);
    assert!(objects[99].stored_bytes() * 4 < objects[0].stored_bytes());
    assert_eq!(spec(&objects[99]), widget(0, 0)["spec"]);
}

#[test]
fn a_sparing_decode_is_remembered_from_the_second_time_on() {
    let budget = DecodeBudget::new(1 << 20);
    let object = &widgets(&budget, 1)[0];
    object.decode_sparingly().unwrap();
    assert_eq!(budget.stats().bytes, 0);
    object.decode_sparingly().unwrap();
    object.decode_sparingly().unwrap();
    assert_eq!((budget.stats().misses, budget.stats().hits), (2, 1));
}

#[test]
fn a_small_store_gets_no_dictionary_however_often_it_changes() {
    let packer = packer(&DecodeBudget::new(0));
    for _ in 0..200 {
        assert!(pack_many(&packer, 0, 10)[9].stored_bytes() > 1024);
    }
}

#[test]
fn decoded_views_stay_within_the_budget_and_go_with_their_objects() {
    const LIMIT: usize = 100_000;
    let budget = DecodeBudget::new(LIMIT);
    let objects = widgets(&budget, 200);
    for object in &objects {
        assert_eq!(object.decode().unwrap()["metadata"]["name"], object.name());
        objects[0].decode().unwrap();
        assert!(budget.stats().bytes <= LIMIT);
    }
    let stats = budget.stats();
    assert!(
        stats.hits >= 195,
        "the object in use was forgotten: {stats:?}"
    );
    assert!(stats.bytes > LIMIT / 2);

    objects[100].decode().unwrap();
    assert_eq!(budget.stats().misses, stats.misses + 1);
    drop(objects);
    assert_eq!(budget.stats().bytes, 0);
}

#[test]
fn each_view_of_an_object_is_decoded_once() {
    let budget = DecodeBudget::new(1 << 20);
    let object = pack(&packer(&budget), &widget(0, 0));
    for _ in 0..3 {
        assert_eq!(object.decode().unwrap().kind, "Widget");
        assert!(object.view::<Value>().decode().unwrap()["spec"].is_string());
    }
    assert_eq!((budget.stats().misses, budget.stats().hits), (2, 4));
}

#[test]
fn a_loop_over_more_than_fits_still_hits_and_a_new_working_set_gets_in() {
    let budget = DecodeBudget::new(400_000);
    let objects = widgets(&budget, 1000);
    let fitting = count_fitting(&budget, &objects[0]);
    let looped = &objects[..fitting * 3 / 2];
    for _ in 0..3 {
        hits_of(&budget, looped);
    }
    assert!(hits_of(&budget, looped) > fitting * 9 / 10);

    let next = &objects[1000 - fitting / 2..];
    hits_of(&budget, next);
    hits_of(&budget, next);
    assert_eq!(hits_of(&budget, next), next.len());
}

#[test]
fn a_working_set_that_fits_replaces_the_last_one_in_a_single_pass() {
    let budget = DecodeBudget::new(400_000);
    let objects = widgets(&budget, 1000);
    let size = count_fitting(&budget, &objects[0]) * 3 / 4;
    for set in objects.chunks(size).take(5) {
        hits_of(&budget, set);
        assert_eq!(hits_of(&budget, set), set.len());
    }
}

#[test]
fn working_sets_that_fit_are_remembered_at_once_again_after_a_scan() {
    for percent in (10..100).step_by(10) {
        let budget = DecodeBudget::new(400_000);
        let objects = widgets(&budget, 500);
        let fitting = count_fitting(&budget, &objects[0]);
        let (scanned, rest) = objects.split_at(fitting * percent / 100);
        hits_of(&budget, scanned);
        for (turn, set) in rest.chunks(fitting * 2 / 3).take(6).enumerate() {
            hits_of(&budget, set);
            let hits = hits_of(&budget, set);
            assert!(turn == 0 || hits == set.len(), "{percent}%, turn {turn}");
        }
    }
}
