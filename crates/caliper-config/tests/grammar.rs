//! Config strings and variables as people write them, and the channels that they give.

use ergscope_caliper_config::{
    Channel, Layers, Parser, Values, decode, encode, parse, service_channel,
};

fn values(pairs: &[(&str, &str)]) -> Values {
    Values::from_iter(pairs.iter().map(|it| (it.0.into(), it.1.into())))
}

/// `config(key=value …) …`
fn spelt(channels: &[Channel]) -> String {
    let spell = |channel: &Channel| {
        let globals = channel
            .globals
            .iter()
            .map(|it| format!("+{}={}", it.0, it.1));
        let options = channel
            .options
            .iter()
            .map(|it| format!("{}={}", it.0, it.1));
        let all = Vec::from_iter(options.chain(globals));
        format!("{}({})", channel.config, all.join(" "))
    };
    Vec::from_iter(channels.iter().map(spell)).join(" ")
}

#[test]
fn strings_mean_what_they_do_in_caliper() {
    for (text, expected) in [
        (" \n", ""),
        ("hatchet-region-profile()", "runtime-profile()"),
        (
            " runtime-report ( output = stdout ) , event-trace, output=t.cali\r\n",
            "runtime-report(output=stdout) event-trace(output=t.cali)",
        ),
        ("event-trace,region.count", "event-trace()"),
        (
            "spot(output=a,output=b,,node.order=F)",
            "spot(node.order=F output=a)",
        ),
        (r#"spot,output="a b,(c)"\=d"#, "spot(output=a b,(c)=d)"),
        (
            "mpi-report(exclude_regions(a,regex(\")\")))",
            "mpi-report(exclude_regions=a,regex(\")\"))",
        ),
        (
            "spot(metadata(a=1)),metadata(case=big, n=\"4,5\")",
            "spot(+a=1 +case=big +n=4,5)",
        ),
    ] {
        assert_eq!(spelt(&parse(text).unwrap()), expected, "{text}");
    }
}

#[test]
fn errors_are_calipers_with_the_nearest_match() {
    for (text, expected) in [
        ("foo", "Unknown config or parameter: foo"),
        ("event-trace,", "Unknown config or parameter: "),
        ("event-trace(foo  = bar)", "Unknown option: foo"),
        ("event-trace(region.count)", "Unknown option: region.count"),
        ("spot(output=)", "Expected value after \"output=\" at =)"),
        ("event-trace(output=stdout", "Expected ')'"),
        (
            "spot,region.count=maybe",
            "Invalid value \"maybe\" for region.count",
        ),
        ("spot event-trace", "Unexpected 'e' at event-trace"),
        (
            "runtime_reprot",
            "Unknown config or parameter: runtime_reprot (did you mean runtime-report?)",
        ),
        (
            "spot(regoin.count)",
            "Unknown option: regoin.count (did you mean region.count?)",
        ),
    ] {
        assert_eq!(parse(text).unwrap_err(), expected);
    }
}

#[test]
fn the_nearer_default_wins() {
    let mut parser = Parser::default();
    parser.set_default(None, "output", "any");
    parser.set_default(Some("hatchet-region-profile"), "output", "own");
    let text = "output=top,spot,runtime-profile,runtime-profile(output=given)";
    assert_eq!(
        spelt(&parser.parse(text).unwrap().channels),
        "spot(output=any) runtime-profile(output=own) runtime-profile(output=given)"
    );
}

#[test]
fn what_is_asked_for_and_not_done_is_named() {
    let mut parser = Parser::default();
    parser.set_default(None, "outptu", "x");
    let parsed = parser
        .parse("spot(io.bytes,mem.pages=false),nvprof")
        .unwrap();
    assert_eq!(spelt(&parsed.channels), "spot()");
    let misspelt = "outptu (did you mean output?)";
    assert_eq!(parsed.unsupported, [misspelt, "io.bytes", misspelt, "nvtx"]);

    let unsupported = |text| Parser::default().parse(text).unwrap().unsupported;
    let idle = unsupported("spot,timeseries.maxrows=3");
    assert_eq!(idle, ["timeseries.maxrows (add timeseries)"]);
    assert!(unsupported("spot,loop-report,timeseries,timeseries.maxrows=3").is_empty());
}

#[test]
fn what_caliper_writes_in_mpi_finalize_is_written_at_the_exit() {
    for (writer, on_finalize, expected) in [
        ("mpireport", "", true),
        ("mpireport", "false", false),
        ("recorder,mpiflush", "", true),
        ("recorder", "", false),
    ] {
        let variables = values(&[
            ("CALI_SERVICES_ENABLE", &format!("event,trace,{writer}")),
            ("CALI_CHANNEL_FLUSH_ON_EXIT", "false"),
            ("CALI_MPIREPORT_WRITE_ON_FINALIZE", on_finalize),
        ]);
        let channel = service_channel(variables, &mut Vec::new()).unwrap();
        assert_eq!(channel.writes_at_exit(), expected, "{writer}");
    }
}

#[test]
fn files_define_configs_options_and_metadata() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let specs = write(
        "specs.json",
        "\u{feff}{\"configs\": [{\"name\": \"mine\", \"categories\": [\"output\"],\r\n\
           \"services\": [\"event\", \"trace\", \"recorder\"], \"defaults\": {\"output\": \"m\"}}],\r\n\
         \"options\": [{\"name\": \"visits\", \"category\": \"metric\", \"type\": \"bool\",\
           \"query\": [{\"level\": \"local\", \"select\": [{\"expr\": \"count()\", \"as\": \"N\"}]}]}]}",
    );
    let facts = write(
        "facts.json",
        r#"{"a": {"b": {"c": 1, "d": [2, 3]}}, "e": "f"}"#,
    );
    let text = format!("load({specs}),mine,spot(visits,metadata(file={facts},keys=a.b))");
    let channels = parse(&text).unwrap();
    assert_eq!(channels[0].options["CALI_RECORDER_FILENAME"], "m");
    assert!(channels[0].needs().events && !channels[0].joins_ranks());
    assert_eq!(
        spelt(&channels[1..]),
        "spot(local_query=  select count() as \"N\" +a.b.c=1 +a.b.d=[2,3])"
    );
    let error = parse(&format!("load({})", write("cut.json", "{\"name\": \"x\""))).unwrap_err();
    assert!(error.ends_with("cut.json: Expected ',' or '}'"), "{error}");
    assert!(
        parse("load(/dev/zero)")
            .unwrap_err()
            .ends_with("larger than 1 MiB")
    );

    let file = write(
        "caliper.config",
        "CALI_A=file\r\n# [more]\r\nCALI_B = \"x y\"\r\nCALI_C=file",
    );
    let layers = Layers {
        preset: values(&[("CALI_A", "preset"), ("CALI_CONFIG_FILE", &file)]),
        environment: values(&[
            ("CALI_C", "env"),
            ("CALI_D", "env"),
            ("CALI_CONFIG_PROFILE", "more"),
        ]),
        set: values(&[("CALI_D", "set")]),
    };
    let all = layers.resolve(&mut Vec::new());
    let found = ["A", "B", "C", "D"].map(|name| all[&format!("CALI_{name}")].as_str());
    assert_eq!(found, ["file", "x y", "env", "set"]);
}

#[test]
fn services_name_what_is_missing_or_misspelt() {
    let mut unsupported = Vec::new();
    let variables = values(&[
        ("CALI_SERVICES_ENABLE", "event:tarce, papi,recorder"),
        ("CALI_RECORDER_FILNAME", "x"),
    ]);
    assert_eq!(service_channel(variables, &mut unsupported), None);
    let expected = [
        "CALI_RECORDER_FILNAME (did you mean CALI_RECORDER_FILENAME?)",
        "the service tarce (did you mean trace?)",
        "the service papi",
        "services without a buffer (add aggregate or trace)",
    ];
    assert_eq!(unsupported, expected);
}

#[test]
fn any_text_is_answered_and_any_channel_travels_whole() {
    let pieces = [
        "spot", "output", "metadata", "a", "é", ",", "=", "(", ")", "\"", "\\", " ", "\n", "{", "[",
    ];
    let (mut random, mut travelled) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..3000 {
        let text =
            String::from_iter((0..random.usize(..8)).map(|_| random.choice(pieces).unwrap()));
        let _ = Parser::default().add_option_spec(&text);
        let mut channels = parse(&format!("spot,output={text}")).unwrap_or_default();
        for channel in &mut channels {
            channel.globals.push((text.clone(), text.clone()));
            travelled += 1;
        }
        assert_eq!(decode(&encode(&channels)), channels);
    }
    assert!(travelled > 100);
}

#[test]
fn what_would_multiply_without_end_is_refused() {
    let items = |count: usize| format!("spot{}", ",region.count".repeat(count - 1));
    assert_eq!(parse(&items(256)).unwrap().len(), 1);
    assert!(parse(&items(257)).unwrap_err().contains("More than 256"));

    let file = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("long-key.json");
    let text = format!("{{{}:{{{}}}}}", "k".repeat(500_000), "a:1,".repeat(100_000));
    std::fs::write(&file, text).unwrap();
    let error = parse(&format!("spot,metadata(file={})", file.display())).unwrap_err();
    std::fs::remove_file(file).unwrap();
    assert!(
        error.ends_with("longer than 1024 bytes; shorten it"),
        "{error}"
    );
}
