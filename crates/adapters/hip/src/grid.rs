//! The blocks and threads that a launch asks for.

use ergscope_adapter_common::launches::Detail;

use crate::api::Arguments;

/// What a launch's grid counts. Its three numbers, and the block's, follow the function.
#[derive(Clone, Copy)]
pub enum Grid {
    Blocks,
    Threads,
}

impl Grid {
    /// That of the call with this region name.
    pub fn of(name: &str) -> Option<Self> {
        match name.strip_prefix("hip")? {
            "LaunchKernel" | "ExtLaunchKernel" | "LaunchCooperativeKernel" => Some(Self::Blocks),
            "ModuleLaunchKernel" | "ModuleLaunchCooperativeKernel" => Some(Self::Blocks),
            "ExtModuleLaunchKernel" | "HccModuleLaunchKernel" => Some(Self::Threads),
            _ => None,
        }
    }

    /// Nothing for a block that HIP refuses.
    #[inline]
    pub fn read(self, arguments: Arguments) -> Option<Detail> {
        let (mut grid, mut block) = ([0; 3], [0; 3]);
        for axis in 0..3 {
            let (count, threads) = (arguments.int(8 + 4 * axis), arguments.int(20 + 4 * axis));
            block[axis] = u16::try_from(threads).ok().filter(|&it| it > 0)?;
            grid[axis] = match self {
                Self::Blocks => count,
                Self::Threads => count.div_ceil(threads),
            };
        }
        Some(Detail::Grid(grid, block))
    }
}
