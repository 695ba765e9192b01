//! Tables of nodes: the plain one, and those of Alibaba's GPU and 2018 traces.

use anyhow::{Context, Result, ensure};
use heddle_engine::Resource;
use smol_str::format_smolstr;

use super::sls::partition_of;
use super::{Listing, MAX_NODES, NamedNode};
use crate::trace::amounts::{MEMORY, VCORES};
use crate::trace::formats::alibaba::MB_PER_PERCENT;
use crate::trace::input::Input;
use crate::trace::table::{Header, Row};

const MACHINE_COLUMNS: [&str; 7] =
    ["machine_id", "time_stamp", "failure_domain_1", "failure_domain_2", "cpu_num", "mem_size", "status"];
const NAMES: [&str; 4] = ["node", "host", "sn", "machine_id"];

/// Alibaba's 2018 machines have no header.
pub fn header(input: &Input) -> Option<Header> {
    let has_any = |header: &Header, names: &[&str]| names.iter().any(|name| header.has(name));
    let is_header =
        |header: &Header| has_any(header, &NAMES) && has_any(header, &["memory_mb", "memory_mib", "mem_size"]);
    let is_machine = |row: &Header| row.cells.len() == MACHINE_COLUMNS.len() && row.cells[0].starts_with("m_");
    Header::find(input, is_header).or_else(|| Some(Header::find(input, is_machine)?.named(&MACHINE_COLUMNS)))
}

pub fn read(mut header: Header, input: Input, listing: &mut Listing) -> Result<()> {
    let name = header.required("node", &NAMES).with_context(|| input.path.display().to_string())?;
    let (memory, vcores) =
        (header.column("memory_mb", &["memory_mib"]), header.column("vcores", &["cores", "cpu_num"]));
    let (rack, partition) = (header.column("rack", &["failure_domain_1"]), header.column("partition", &["node_label"]));
    let [count, milli, percent] = ["count", "cpu_milli", "mem_size"].map(|name| header.column(name, &[]));
    let resources = header.resources(&listing.known);
    header.leave(&mut listing.remarks);
    let read_row = |row: Row<'_>, listing: &mut Listing| {
        row.check_shape()?;
        let name = row.needs(name, Row::name)?;
        if percent.is_present() {
            listing.remarks.assume("a mem_size of 100 is 262,144 MB, and a machine's first row counts");
            if listing.names.contains(&name) {
                return Ok(());
            }
        }
        let size = (row.size(memory, vcores, &resources)?)
            .with(VCORES, row.whole(milli, 0..=Resource::MAX_AMOUNT)?.map(|milli| milli / 1000))
            .with(MEMORY, row.number(percent, 0..=100)?.map(|percent| (percent * MB_PER_PERCENT).round() as i64));
        let (partition, copies) =
            (partition_of(row.text(partition).unwrap_or_default(), listing), row.whole(count, 0..=i64::MAX)?);
        ensure!(copies <= Some(MAX_NODES.into()), "count is over the limit of {MAX_NODES} nodes");
        (1..=copies.unwrap_or(1)).try_for_each(|copy| {
            let name = if copies > Some(1) { format_smolstr!("{name}-{copy}") } else { name.clone() };
            let rack = row.name(rack)?.unwrap_or_else(|| listing.next_rack());
            listing.add(NamedNode {
                name,
                rack,
                size: size.clone(),
                partition: partition.clone(),
                ..NamedNode::default()
            })
        })
    };
    header.for_each_row(input, |place, row| {
        let added = read_row(row, listing);
        listing.remarks.sift(added, place).map(drop)
    })
}
