use heddle_engine::hadoop::load;
use heddle_engine::*;

use super::{load_files, load_text, two_queues, xml};

#[test]
fn files_as_editors_save_them_read_the_same() {
    let text = two_queues(&[("root.a.user-settings.zoë.weight", " 0.5\n")]);
    let clean = load_text(&text).unwrap().config;
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect();
    let latin1 = format!("<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>{text}").chars().map(|c| c as u8).collect();
    let spaced = text.replace("<name>", "<name>\n\t").replace("a,b", "\n  a,\n  b\n").replace(">30<", "> 30 <");
    let saved: [Vec<u8>; 6] = [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        format!("\n\n{spaced}  \n").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        latin1,
    ];
    for bytes in saved {
        let loaded = load_files(&[("capacity-scheduler.xml", &bytes)]).unwrap();
        assert_eq!((&loaded.config, &loaded.warnings[..]), (&clean, &[][..]));
    }
    assert_eq!(clean.root.children[0].user_weights["zoë"], 0.5);
}

#[test]
fn a_folder_adds_the_site_file_and_the_resource_types() {
    let calculator = ("resource-calculator", "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator");
    let types =
        xml(&[("yarn.resource-types", "yarn.io/gpu"), ("yarn.resource-types.yarn.io/gpu.maximum-allocation", "4")]);
    let site = xml(&[("yarn.scheduler.maximum-allocation-mb", "16384")]);
    let scheduler = two_queues(&[calculator]);
    let files = [("capacity-scheduler.xml", &scheduler), ("resource-types.xml", &types), ("yarn-site.xml", &site)];
    let config = load_files(&files.map(|(name, text)| (name, text.as_bytes()))).unwrap().config;
    assert_eq!(config.extra_resources, ["yarn.io/gpu"]);
    assert_eq!((config.maximum_allocation.memory_mb(), config.maximum_allocation[2]), (16_384, 4));
}

#[test]
fn includes_variables_and_final_values_are_read_as_hadoop_reads_them() {
    let included =
        xml(&[("yarn.share", "40"), ("root.b.capacity", "60")]).replace("60</value>", "60</value><final>true</final>");
    let include = r#"<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="more.xml"/>"#;
    let main = two_queues(&[("root.a.capacity", "${yarn.share}")]).replace("<configuration>", include);
    let loaded = load_files(&[("capacity-scheduler.xml", main.as_bytes()), ("more.xml", included.as_bytes())]).unwrap();
    let capacities: Vec<_> = loaded.config.root.children.iter().map(|queue| queue.capacity).collect();
    assert_eq!(capacities, [Capacity::Percent(40.0), Capacity::Percent(60.0)]);
    let [earlier, overruled] = &loaded.warnings[..] else { panic!("{:?}", loaded.warnings) };
    assert!(earlier.line == Some(3) && earlier.message.contains("loses to a later one"), "{earlier}");
    assert!(overruled.line == Some(4) && overruled.message.contains("more.xml:3"), "{overruled}");
}

#[test]
fn the_json_of_a_resource_manager_reads_as_its_file_does() {
    let entries = [("queues", "a,b"), ("a.capacity", "30"), ("b.capacity", "70")]
        .map(|(key, value)| format!(r#"{{"name":"yarn.scheduler.capacity.root.{key}","value":"{value}"}}"#));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{{\"property\":[\n{}]}}", entries.join(",\n"))).unwrap();
    assert_eq!(load(file.path()).unwrap().config, load_text(&two_queues(&[])).unwrap().config);
    std::fs::write(&file, format!("{{\"property\":[\n{}]}}", entries.join(",\n").replace("70", "x"))).unwrap();
    assert_eq!(load(file.path()).unwrap_err().errors[0].line, Some(4));
}

#[test]
fn endless_or_malformed_input_is_refused() {
    let chain: Vec<String> = (0..300).map(|depth| format!("root{}.queues", ".a".repeat(depth))).collect();
    let include = |href| format!(r#"<c xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="{href}"/></c>"#);
    let entities = format!("<!DOCTYPE c [<!ENTITY a \"{}\">]><c>{}</c>", "x".repeat(10_000), "&a;".repeat(10_000));
    for (text, cause) in [
        (xml(&chain.iter().map(|key| (key.as_str(), "a")).collect::<Vec<_>>()), "levels beneath root"),
        ("<a>".repeat(100_000) + &"</a>".repeat(100_000), "nest more than"),
        (include("capacity-scheduler.xml"), "cycle"),
        (include("absent.xml"), "no local file"),
        (entities, "entities could expand"),
        ("<configuration>".into(), "not well-formed"),
        ("\n<?xml version=\"1.0\"?><configuration/>".into(), "before <?xml"),
        (String::new(), "not well-formed"),
        ("<allocations/>".into(), "Fair Scheduler file, and Heddle follows the CapacityScheduler; convert it with"),
        ("<configuration/>".into(), "at least one queue"),
    ] {
        let invalid = load_text(&text).unwrap_err().to_string();
        assert!(invalid.contains(cause), "{invalid}");
    }
}
