//! The sizes of what a trace or a list of nodes gives no size for.

use std::path::Path;

use anyhow::Result;
use heddle_engine::Resource;
use heddle_engine::hadoop::Properties;

use crate::bench::variety::NODE_SIZE;

/// SLS's size for a task or a master whose size is not given.
const CONTAINER_SIZE: Resource = Resource::new(1024, 1);

pub struct DefaultSizes {
    pub node: Option<Resource>,
    pub task: Resource,
    pub master: Resource,
}

impl DefaultSizes {
    /// SLS's own defaults, or those of the `sls-runner.xml` in a configuration folder.
    pub fn beside(conf: Option<&Path>) -> Result<Self> {
        let mut properties = Properties::default();
        if let Some(runner) = conf.map(|folder| folder.join("sls-runner.xml")).filter(|runner| runner.is_file()) {
            properties.read_file(&runner)?;
        }
        let amount = |text: &str| {
            text.trim().parse::<i32>().ok().filter(|&amount| amount >= 0).ok_or("a whole number".to_owned())
        };
        let size = |memory: &str, vcores: &str, default: Resource| -> Result<Option<Resource>> {
            let given = [properties.parse(memory, amount)?, properties.parse(vcores, amount)?];
            let of = |i: usize| given[i].map_or(default[i], i64::from);
            Ok((given != [None, None]).then(|| Resource::new(of(Resource::MEMORY), of(Resource::VCORES))))
        };
        Ok(Self {
            node: size("yarn.sls.nm.memory.mb", "yarn.sls.nm.vcores", NODE_SIZE)?,
            task: size("yarn.sls.container.memory.mb", "yarn.sls.container.vcores", CONTAINER_SIZE)?
                .unwrap_or(CONTAINER_SIZE),
            master: size("yarn.sls.am.container.memory", "yarn.sls.am.container.vcores", CONTAINER_SIZE)?
                .unwrap_or(CONTAINER_SIZE),
        })
    }
}
