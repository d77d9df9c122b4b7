use mlua::Lua;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{LuaScript, limits, pace};
use crate::object::Json;
use crate::object::tests::{any_json, seeded};
use crate::retain::rule::effort::Effort;
use crate::retain::rule::policy::{Pace, Script};
use crate::retain::tests::{Case, EARLY, Reviewed, widget, with_metadata};

fn retain(body: &str) -> Value {
    json!({"lua": format!("function Retain(d, o)\n{body}\nreturn d\nend")})
}

fn run(body: &str, desired: Value, observed: Value) -> Reviewed {
    let case = Case::new(widget(desired), widget(observed));
    let reviewed = case.clone().policy(retain(body)).review();
    // A script that may go through a table is sent every field, and must have the same effect.
    if reviewed.denial.is_none() {
        assert_eq!(case.policy(retain(&format!("local _ = pairs {body}"))).review().result, reviewed.result, "{body}");
    }
    reviewed
}

fn value_of(expression: &str) -> Value {
    let reviewed =
        run(&format!("local kube = require('kube') d.spec.value = {expression}"), json!({"a": 1}), json!({}));
    assert_eq!(reviewed.denial, None, "{expression}");
    reviewed.result["spec"]["value"].clone()
}

fn denial_of(body: &str) -> String {
    run(body, json!({"a": 1, "list": [1, 2, 3]}), json!({})).denial.expect(body)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_identity_script_makes_no_patch(desired in any_json(), observed in any_json()) {
        let reviewed = run("", desired, observed);
        prop_assert_eq!((reviewed.patch, reviewed.denial), (vec![], None));
    }

    #[test]
    fn a_table_that_is_moved_over_arrives_exactly(desired in any_json(), observed in any_json()) {
        let reviewed = run("d.spec.moved = o.spec", json!({"own": desired}), json!({"x": observed}));
        prop_assert_eq!(reviewed.result, widget(json!({"own": desired, "moved": {"x": observed}})));
    }

    #[test]
    fn patterns_match_as_in_luajit_itself(
        text in "[ab1 ()%.]{0,8}",
        pattern in proptest::collection::vec(proptest::sample::select(vec![
            "a", "b", ".", "%a", "%D", "%s", "[a1]", "[^a-b]", "[]%.]", "*", "+", "-", "?",
            "(a*)", "(.-)", "()", "(.)%1", "%b()", "%f[%w]", "%%", "$",
        ]), 0..4),
        anchor in "\\^?",
        from in -3..4,
    ) {
        let loose = pattern.concat();
        let pattern = format!("{anchor}{}", pattern.concat());
        let program = format!("(function(s, p, q)
            local function show(...)
              local t = {{...}}
              for i = 1, select('#', ...) do t[i] = tostring(t[i]) end
              return table.concat(t, ',')
            end
            local ok, all = pcall(function()
              local each = {{}} for a, b in s:gmatch(q) do each[#each + 1] = show(a, b) end
              return show(show(s:find(p, {from})), show(s:match(p)),
                show(s:gsub(p, '<%0%1>')), show(s:gsub(p, {{a = 1}}, 2)), unpack(each))
            end)
            return ok and all or 'error'
          end)({text:?}, {pattern:?}, {loose:?})");
        prop_assert_eq!(value_of(&program), Lua::new().load(&program).eval::<String>().unwrap());
    }
}

#[test]
fn empty_tables_and_nulls_behave_as_in_karmada_without_being_lost() {
    let big = (1_u64 << 53) + 1;
    for (body, desired, observed, expected) in [
        ("d.spec.x = {} d.spec.y = {z = {}}", json!({"a": 1}), json!({}), json!({"a": 1, "y": {}})),
        ("d.spec.x = {} d.spec.y = {}", json!({}), json!({"x": {}, "y": []}), json!({"x": {}, "y": []})),
        ("d.spec.x.a = nil", json!({"x": {"a": 1}, "b": 1}), json!({}), json!({"b": 1})),
        (
            "d.spec.n = #d.spec.l table.insert(d.spec.l, 3)",
            json!({"l": [1, null, 2]}),
            json!({}),
            json!({"l": [1, null, 2, 3], "n": 2}),
        ),
        ("d.spec.b = d.spec.a == nil", json!({"a": null}), json!({}), json!({"a": null, "b": true})),
        ("d.spec.copy = o.spec.big", json!({}), json!({"big": big}), json!({"copy": big})),
        (
            "table.insert(d.spec.l, 1, o.spec.l[1])",
            json!({"l": [{"p": []}, big]}),
            json!({"l": [{"p": {}}]}),
            json!({"l": [{"p": {}}, {"p": []}, big]}),
        ),
        ("table.remove(d.spec.l)", json!({"l": [{}], "b": 1}), json!({}), json!({"b": 1})),
        ("d.spec['2'] = o.spec['1']", json!({}), json!({"1": "x"}), json!({"2": "x"})),
    ] {
        assert_eq!(run(body, desired, observed).result["spec"], expected, "{body}");
    }
}

#[test]
fn the_libraries_give_karmadas_results() {
    let pod = "{spec = {
        nodeSelector = {disk = 'ssd'}, serviceAccountName = 'app', imagePullSecrets = {{name = 'pull'}},
        overhead = {cpu = '10m'},
        volumes = {{configMap = {name = 'c'}}, {persistentVolumeClaim = {claimName = 'data'}}},
        initContainers = {{resources = {requests = {memory = '2Gi'}}, envFrom = {{configMapRef = {name = 'c'}}}}},
        containers = {{resources = {limits = {cpu = 1, memory = '1Gi', ['nvidia.com/gpu'] = '1'}}},
            {resources = {requests = {cpu = '250m'}}}}}}";
    let reference = |kind, name| json!({"apiVersion": "v1", "kind": kind, "name": name, "namespace": "default"});
    for (expression, expected) in [
        (
            "{kube.resourceAdd(), kube.resourceAdd(nil, '1Gi', '512Mi'),
              kube.resourceAdd('0.1', '900m'), kube.resourceAdd('1Ki', '1')}",
            json!(["0", "1536Mi", "1", "1025"]),
        ),
        (
            "{kube.resourceAdd('1e3', '1k'), kube.resourceAdd('1G', '1Ki'),
              kube.resourceAdd('0.5Ki'), kube.resourceAdd('1', '-1500m')}",
            json!(["2e3", "1000001024", "512", "-500m"]),
        ),
        (
            "{kube.getResourceQuantity('100m'), kube.getResourceQuantity('1Ei'), kube.getResourceQuantity(nil)}",
            json!([0.1, 1_u64 << 60, 0]),
        ),
        (
            &format!("kube.accuratePodRequirements({pod})"),
            json!({
                "nodeClaim": {"nodeSelector": {"disk": "ssd"}},
                "resourceRequest": {"cpu": "1260m", "memory": "2Gi", "nvidia.com/gpu": "1"},
            }),
        ),
        ("kube.accuratePodRequirements({}) == nil", json!(true)),
        (
            &format!("kube.getPodDependencies({pod}, nil)"),
            json!([
                reference("ConfigMap", "c"),
                reference("Secret", "pull"),
                reference("ServiceAccount", "app"),
                reference("PersistentVolumeClaim", "data")
            ]),
        ),
        (
            "os.date('!%Y-%m-%dT%H:%M:%SZ %w %Q', os.time({year = 2026, month = 2, day = 29, hour = 2}))",
            json!("2026-03-01T02:00:00Z 0 %Q"),
        ),
        ("os.date('*t', 86400).day", json!(2)),
        (
            "{tostring(2^53), tostring(1/3), tostring(0.1), math.mod(7, 4), select(2, pcall(error, 'x'))}",
            json!(["9007199254740992", "0.3333333333333333", "0.1", 3, "x"]),
        ),
        ("select(2, xpcall(function() error({code = 7}) end, function(e) return e.code end))", json!(7)),
        (
            "(function(t) table.sort(t) table.sort(t, function(a, b) return a > b end) return t end)({2, 3, 1})",
            json!([3, 2, 1]),
        ),
    ] {
        assert_eq!(value_of(expression), expected, "{expression}");
    }
}

#[test]
fn a_failure_is_one_line_with_the_policy_the_line_and_the_cause() {
    for (body, expected) in [
        ("\nerror('two\\nlines')", "script line 3: two lines"),
        ("d.spec.none.x = 1", "script line 2: attempt to index field 'none' (a nil value)"),
        ("require('kube').resourceAdd('lots')", "script line 2: not a quantity, such as 500m or 2Gi"),
        ("d.kind:find('[a')", "script line 2: malformed pattern: it ends with '%' or lacks a ']'"),
        ("setmetatable({}, {})", "script line 2: setmetatable is not available to scripts"),
        ("do return end", "Retain must return the object, not nil"),
        ("do return {1} end", "Retain must return the object"),
        ("d.spec.self = d", "spec.self contains itself"),
        ("d.spec.list[2] = nil", "spec.list is a list with a hole in it"),
        ("d.spec.list.x = 1", "spec.list mixes text keys and list items"),
        ("d.spec.a = print", "spec.a is a function, which JSON cannot hold"),
        ("d.spec.a = 0/0", "spec.a is not a finite number"),
        ("d.metadata.name = 'other'", "Retain must not change metadata.name"),
        ("d.metadata.uid = 'other'", "Retain must not change metadata.uid"),
        ("d.kind = nil", "Retain must not change kind"),
    ] {
        assert_eq!(denial_of(body), format!("policy p0: {expected}"));
    }
}

#[test]
fn a_script_that_cannot_load_is_reported_with_its_line() {
    let error = |source| LuaScript::compile(source).err().unwrap().to_string();
    assert!(error("function Retain(d)\n  return d +\nend").starts_with("script line 3: unexpected symbol"));
    assert!(error("local function Retain(d) return d end").contains("no global function Retain"));
    assert!(error("\u{1b}LJ").contains("binary chunk"));
}

/// Were any of these not stopped, the test would never end.
#[test]
fn every_kind_of_runaway_is_stopped() {
    let runaways = [
        ("while true do pcall(function() while true do end end) end", "more than its 1 s"),
        ("xpcall(function() while true do end end, function() while true do end end)", "more than its 1 s"),
        ("local _ = ('a'):rep(3000):find('.-.-.-.-b')", "more than its 1 s"),
        ("for _ in ('a'):rep(3000):gmatch('a*a*a*a*b') do end", "more than its 1 s"),
        ("while true do table.insert({}, -2^31, 1) end", "more than its 1 s"),
        ("local s = 'x' while true do s = s .. s end", "the script"),
        ("local s = ('x'):rep(2^30)", "more than its 128 MiB"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("local function f() table.sort({1, 2}, f) end f()", "nested too deeply"),
        ("local t = {('x'):rep(999)} for i = 1, 60 do t = {t, t} end d.spec.a = t", "too large"),
        ("local t = {1} for i = 1, 9999 do t = {t} end d.spec.a = t", "nested more than"),
    ];
    for (body, cause) in runaways {
        let thread = std::thread::Builder::new().stack_size(super::STACK_BYTES);
        let denial = thread.spawn(|| denial_of(body)).unwrap().join().unwrap();
        assert!(denial.contains(cause), "{body}: {denial}");
    }
}

/// The thread's CPU time does not depend on how busy the machine is.
#[test]
fn recursion_through_pcall_ends_with_the_time_limit() {
    for body in [
        "local function f() pcall(f) pcall(f) end f()",
        "local function f() xpcall(f, f) xpcall(f, f) end f()",
        "local function f(n) if n > 0 then f(n - 1) else pcall(f, 50) pcall(f, 50) end return n end f(50)",
    ] {
        let before = limits::thread_cpu_time();
        assert!(denial_of(body).contains("more than its 1 s"), "{body}");
        let spent = limits::thread_cpu_time() - before;
        assert!(spent < 2 * limits::TIME, "{body}: {spent:?}");
    }
    assert_eq!(value_of("(function() for _ = 1, 999 do pcall(error) end return (pcall(type, 1)) end)()"), true);
}

#[test]
fn a_script_is_slow_from_a_runaway_until_it_has_behaved_for_a_while() {
    let script = LuaScript::compile("function Retain(d, spin) while spin do end return d end").unwrap();
    let behave = || script.run(&Json::empty_map(), &Json::Bool(false), Effort::Full).unwrap();
    behave();
    assert_ne!(script.pace(), Pace::Slow);
    script.run(&Json::empty_map(), &Json::Bool(true), Effort::Full).unwrap_err();
    for _ in 0..pace::RUNS_TO_RECOVER {
        assert_eq!(script.pace(), Pace::Slow);
        behave();
    }
    assert_ne!(script.pace(), Pace::Slow);
}

#[test]
fn a_new_script_gets_brief_tries_until_one_fails() {
    let script = LuaScript::compile("function Retain() while true do end end").unwrap();
    assert_eq!(script.pace(), Pace::Quick);
    let ran_out = &std::cell::Cell::new(false);
    script.run(&Json::empty_map(), &Json::empty_map(), Effort::Brief { ran_out }).unwrap_err();
    assert_eq!((ran_out.get(), script.pace()), (true, Pace::Usual));
}

#[test]
fn a_pause_fails_no_compilation_but_an_endless_top_level_does() {
    // The script's `print` goes to this log, which stops the thread for longer than a script may take.
    let (paused, pauses) = std::sync::mpsc::channel();
    let pausing_log = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(move || {
        std::thread::sleep(limits::TIME);
        paused.send(()).unwrap();
        std::io::sink()
    });
    let compile = || LuaScript::compile("print() for _ = 1, 999 do end function Retain(d) return d end");
    assert_eq!(tracing::subscriber::with_default(pausing_log.finish(), compile).err(), None);
    assert_eq!(pauses.try_iter().count(), 1);

    assert!(LuaScript::compile("while true do end").err().unwrap().cause.contains("more than its 1 s"));
}

#[test]
fn nothing_that_a_script_does_shows_in_the_next_run() {
    let probe =
        "tostring(seen) .. tostring(('').extra) .. tostring(kube.extra) .. type(table.insert) .. math.random(1e9)";
    let before = value_of(probe);
    let meddling = "seen, _G.seen, string.extra, require('kube').extra, require('table').insert = 1, 1, 1, 1, 1
        math.randomseed(7)";
    assert_eq!(run(&format!("{meddling} assert(('').extra)"), json!({}), json!({})).denial, None);
    assert_eq!(value_of(probe), before);

    // A script with no `_G` and no `require` gets only the globals that it names.
    let source =
        "function Retain(d) d.seen = tostring(seen) .. tostring(('').extra) .. ('a'):upper() .. math.random(1e9)
        seen, string.extra, math.random = 1, 1, nil return d end";
    let script = LuaScript::compile(source).unwrap();
    let seen = || script.run(&Json::empty_map(), &Json::empty_map(), Effort::Full).unwrap().to_string();
    let first = seen();
    assert!(first.contains("nilnilA") && seen() == first, "{first}");
}

#[test]
fn only_karmadas_globals_are_in_reach() {
    let names = |table| {
        value_of(&format!(
            "(function(t) for k in pairs({table}) do t[#t + 1] = k end table.sort(t) return table.concat(t, ' ') end)({{}})"
        ))
    };
    let refused = "collectgarbage dofile getfenv getmetatable load loadfile loadstring module newproxy \
        rawequal rawget rawset setfenv setmetatable";
    let globals = names("_G");
    let usable: Vec<_> =
        globals.as_str().unwrap().split(' ').filter(|name| !refused.split(' ').any(|one| one == *name)).collect();
    assert_eq!(
        usable.join(" "),
        "Retain _G _VERSION assert error ipairs math next os pairs pcall print require select \
         string table tonumber tostring type unpack xpcall"
    );
    assert!(refused.split(' ').all(|name| denial_of(&format!("{name}()")).contains("not available")));
    assert_eq!(
        (names("os"), value_of("('').dump == nil and o.metadata.managedFields == nil")),
        (json!("date time"), json!(true))
    );
}

#[test]
fn a_skipped_policy_leaves_no_trace_and_scripts_run_in_order_of_name() {
    let mut failing = retain("error('x')");
    json_patch::merge(&mut failing, &json!({"onError": "Skip", "rules": [{"path": "spec.b"}]}));
    let case = Case::new(widget(json!({"a": ""})), widget(json!({"b": 1})))
        .policy(retain("d.spec.a = 'first'"))
        .policy(failing);
    let reviewed = case.policy(retain("d.spec.a = d.spec.a .. ' second'")).review();
    assert_eq!((reviewed.result, reviewed.denial), (widget(json!({"a": "first second"})), None));
}

#[test]
fn neither_a_script_nor_a_rule_undoes_what_the_hub_did_to_our_annotations() {
    let annotated = |annotations: Value| with_metadata(widget(json!({})), json!({"annotations": annotations}));
    let skip = json!({"kube-retain.dev/skip": "replicas"});
    for policy in [retain("d.metadata = o.metadata"), json!({"rules": [{"path": "metadata", "keep": "Always"}]})] {
        for (written, observed) in [(skip.clone(), Value::Null), (Value::Null, skip.clone())] {
            assert!(
                Case::new(annotated(written), annotated(observed)).policy(policy.clone()).review().patch.is_empty()
            );
        }
    }
}

#[test]
fn returning_the_observed_object_restores_nothing_that_the_server_owns() {
    let dying = json!({"uid": "u", "resourceVersion": "9", "finalizers": ["a", "b"], "deletionTimestamp": EARLY});
    let written = |a| with_metadata(widget(json!({"a": a})), json!({"finalizers": ["b"]}));
    assert_eq!(
        Case::new(written(2), with_metadata(widget(json!({"a": 1})), dying)).policy(retain("d = o")).review().result,
        written(1)
    );
}

#[test]
fn a_brief_run_gives_up_wherever_a_full_one_could_end_otherwise() {
    for body in [
        "for _ = 1, 3e6 do end",
        "local text = string.rep('x', 5e6)",
        "if not pcall(string.rep, 'x', 5e6) then d.a = 'caught' end",
    ] {
        let script = LuaScript::compile(&format!("function Retain(d, o) {body} return d end")).unwrap();
        let (object, ran_out) = (Json::parse(r#"{"a": 1}"#).unwrap(), &std::cell::Cell::new(false));
        assert!(script.run(&object, &object, Effort::Brief { ran_out }).is_err() && ran_out.get(), "{body}");
        assert_eq!(script.run(&object, &object, Effort::Full).unwrap(), object, "{body}");
    }
}
