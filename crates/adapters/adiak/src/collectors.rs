//! The calls that find a value themselves, and those that begin and end collecting.

use std::ffi::{CStr, CString, OsString, c_int, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};
use std::{env, fs};

use ergscope_adapter_freestanding::{narrow, standalone};

use crate::format::parse;
use crate::mpi::{self, communicator};
use crate::records::{self, GENERAL, PERFORMANCE, adiak_raw_namevalue, lock};
use crate::types::allocate;
use crate::values::Value;

const DAY_S: u64 = 24 * 60 * 60;

/// A name, with its subcategory and its value's format.
struct Entry(&'static CStr, &'static CStr, &'static CStr);

impl Entry {
    /// # Safety
    ///
    /// `word` and `len` are what the format takes.
    unsafe fn set(self, word: usize, len: usize) -> Option<()> {
        let [name, subcategory, format] = [self.0, self.1, self.2].map(CStr::as_ptr);
        let category = if self.2 == c"%t" {
            PERFORMANCE
        } else {
            GENERAL
        };
        // SAFETY: by this function's contract.
        let status = unsafe {
            let datatype = parse(format, &[len])?;
            let value = allocate(vec![Value::of_argument(&*datatype, word, 0.0)?]);
            adiak_raw_namevalue(name, category, subcategory, value, datatype)
        };
        (status == 0).then_some(())
    }

    fn number(self, number: u64) -> Option<()> {
        // SAFETY: the formats for this take an integer.
        unsafe { self.set(number as usize, 0) }
    }

    fn text(self, text: impl Into<Vec<u8>>) -> Option<()> {
        let text = CString::new(text).ok()?;
        // SAFETY: the formats for this take a text, and copy it.
        unsafe { self.set(text.as_ptr().expose_provenance(), 0) }
    }

    fn texts(self, texts: &[Vec<u8>]) -> Option<()> {
        let texts = Vec::from_iter(texts.iter().flat_map(|text| CString::new(&text[..])));
        let list = Vec::from_iter(texts.iter().map(|text| text.as_ptr()));
        // SAFETY: the formats for this take so many texts, and copy them.
        unsafe { self.set(list.as_ptr().expose_provenance(), list.len()) }
    }
}

/// Defines each export, which gives 0 if its value was found, and the list of them all.
macro_rules! collectors {
    ($list:ident: $($name:ident => $work:expr;)*) => {
        const $list: &[extern "C" fn() -> c_int] = &[$($name),*];
        collectors!($($name => $work;)*);
    };
    ($($name:ident => $work:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> c_int {
            fn collect() -> Option<()> {
                $work
            }
            collect().map_or(-1, |()| 0)
        }
    )*};
}

collectors! { USUAL:
    adiak_adiakversion => Entry(c"adiakversion", c"runinfo", c"%v").text("0.5.0");
    adiak_user => Entry(c"user", c"runinfo", c"%s").text(user()?.1);
    adiak_uid => Entry(c"uid", c"runinfo", c"%s").text(user()?.0);
    adiak_launchdate => Entry(c"launchdate", c"runinfo", c"%D").number(launched_s()?);
    adiak_launchday => Entry(c"launchday", c"runinfo", c"%D").number(launched_s()? / DAY_S * DAY_S);
    adiak_executable => Entry(c"executable", c"binary", c"%s").text(program()?.file_name()?.as_bytes());
    adiak_executablepath => Entry(c"executablepath", c"binary", c"%p").text(bytes(program()?));
    adiak_workdir => Entry(c"working_directory", c"runinfo", c"%p").text(bytes(env::current_dir().ok()?));
    adiak_libraries => Entry(c"libraries", c"binary", c"[%p]").texts(&libraries());
    adiak_cmdline => Entry(c"cmdline", c"runinfo", c"[%s]").texts(&command()?);
    adiak_hostname => Entry(c"hostname", c"host", c"%s").text(host()?);
    adiak_clustername => Entry(c"cluster", c"host", c"%s").text(cluster()?);
    adiak_job_size => Entry(c"jobsize", c"mpi", c"%u").number(communicator().map_or(1, |it| it.size as u64));
    adiak_num_hosts => Entry(c"numhosts", c"mpi", c"%u").number(hosts().map_or(1, <[_]>::len) as u64);
    adiak_hostlist => Entry(c"hostlist", c"host", c"[%s]").texts(hosts()?);
    adiak_mpi_version => Entry(c"mpi_version", c"mpi", c"%v").text(communicator()?.version()?);
    adiak_mpi_library_version => mpi_library_version();
}

collectors! {
    adiak_mpi_library => Entry(c"mpi_library", c"mpi", c"%s").text(communicator()?.library()?);
    adiak_walltime => at_the_end(c"walltime", age);
    adiak_cputime => at_the_end(c"cputime", || cpu_time(|usage| usage.ru_utime));
    adiak_systime => at_the_end(c"systime", || cpu_time(|usage| usage.ru_stime));
    adiak_collect_all => (USUAL.iter().filter(|collect| collect() == 0).count() > 0).then_some(());
}

type Timer = fn() -> Option<Duration>;

static TIMERS: Mutex<Vec<(&CStr, Timer)>> = Mutex::new(Vec::new());

fn at_the_end(name: &'static CStr, timer: Timer) -> Option<()> {
    let mut timers = lock(&TIMERS);
    timers.retain(|(other, _)| *other != name);
    timers.push((name, timer));
    Some(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn adiak_init(communicator: *const c_void) {
    if !communicator.is_null() {
        // SAFETY: by the header's contract. Without MPI, the process is a job by itself.
        unsafe { mpi::adopt(communicator) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn adiak_fini() {
    let timers = lock(&TIMERS).clone();
    for (name, time) in timers.iter().filter_map(|(name, it)| Some((name, it()?))) {
        let time = libc::timeval {
            tv_sec: time.as_secs() as _,
            tv_usec: time.subsec_micros().into(),
        };
        // SAFETY: the format takes such a time, and copies it.
        unsafe { Entry(name, c"timing", c"%t").set((&raw const time).expose_provenance(), 0) };
    }
    records::announce(c"fini", None);
}

fn bytes(path: PathBuf) -> Vec<u8> {
    OsString::from(path).into_vec()
}

fn program() -> Option<PathBuf> {
    env::current_exe().ok()
}

fn command() -> Option<Vec<Vec<u8>>> {
    let line = fs::read("/proc/self/cmdline").ok()?;
    let words = line
        .strip_suffix(&[0])
        .unwrap_or(&line)
        .split(|&it| it == 0);
    Some(words.map(Vec::from).collect())
}

/// The login, and the full name or else the login.
fn user() -> Option<(Vec<u8>, Vec<u8>)> {
    let (mut room, mut found) = (vec![0; 64 << 10], std::ptr::null_mut());
    // SAFETY: zeros are a valid entry, whose texts then lie in `room`.
    let (login, details) = unsafe {
        let mut entry: libc::passwd = std::mem::zeroed();
        let (start, len) = (room.as_mut_ptr(), room.len());
        libc::getpwuid_r(libc::getuid(), &mut entry, start, len, &mut found);
        (!found.is_null()).then(|| (narrow(entry.pw_name), narrow(entry.pw_gecos)))?
    };
    let name = details.split(|&byte| byte == b',').next();
    let name = name.filter(|name| !name.is_empty()).unwrap_or(login);
    Some((login.into(), name.into()))
}

/// Since the process started, to a tick of the kernel's.
fn age() -> Option<Duration> {
    let stat = fs::read("/proc/self/stat").ok()?;
    let fields = std::str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let ticks: u64 = fields.split_whitespace().nth(19)?.parse().ok()?;
    // SAFETY: it takes no pointer.
    let hertz = u32::try_from(unsafe { libc::sysconf(libc::_SC_CLK_TCK) }).ok()?;
    let born = Duration::from_secs(ticks).checked_div(hertz)?;
    Duration::from_nanos(standalone::now_ns()).checked_sub(born)
}

fn launched_s() -> Option<u64> {
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?;
    Some(now.checked_sub(age()?)?.as_secs())
}

fn cpu_time(part: fn(libc::rusage) -> libc::timeval) -> Option<Duration> {
    // SAFETY: zeros are a valid usage, which the kernel fills in.
    let time = unsafe {
        let mut usage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_SELF, &mut usage) == 0).then(|| part(usage))?
    };
    Some(Duration::new(
        time.tv_sec as u64,
        time.tv_usec as u32 * 1000,
    ))
}

/// Without those that only measuring brings in.
fn libraries() -> Vec<Vec<u8>> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader passes its description, and our own list.
        unsafe { (*to.cast::<Vec<Vec<u8>>>()).push(narrow((*info).dlpi_name).into()) };
        0
    }
    let mut paths = Vec::<Vec<u8>>::new();
    // SAFETY: the callback takes that list.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    paths
        .retain(|path| !path.is_empty() && !String::from_utf8_lossy(path).contains("/libergscope"));
    paths
}

fn host() -> Option<Vec<u8>> {
    let mut name = [0_u8; 256];
    // SAFETY: it writes at most that much.
    let status = unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    let name = CStr::from_bytes_until_nul(&name).ok()?;
    (status == 0).then(|| name.to_bytes().into())
}

fn short_host() -> Option<Vec<u8>> {
    Some(host()?.split(|&byte| byte == b'.').next()?.into())
}

fn cluster() -> Option<Vec<u8>> {
    let letters = short_host()?.into_iter().filter(|it| !it.is_ascii_digit());
    Some(letters.collect())
}

fn hosts() -> Option<&'static [Vec<u8>]> {
    communicator()?.hosts(&short_host().unwrap_or_default())
}

fn mpi_library_version() -> Option<()> {
    let library = communicator()?.library()?;
    let (vendor, version) = mpi::vendor_and_version(&library)?;
    Entry(c"mpi_library_vendor", c"mpi", c"%s").text(vendor)?;
    Entry(c"mpi_library_version", c"mpi", c"%v").text(version)
}
