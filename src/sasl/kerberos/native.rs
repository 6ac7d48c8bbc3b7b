//! MIT's GSSAPI library (RFC 2744), opened at run time so that builds need no headers.
//!
//! Calling C takes `unsafe`, and all of it is here. Every call rests on the same facts: the
//! signatures are those of `gssapi.h`, `gssapi_ext.h` and `krb5.h`; inputs outlive the call and are
//! only read; an output that is not wanted is null, where the RFC allows that; and each handle and
//! output buffer has one owner, which releases it once. The library is never unloaded.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::{env, fs, slice};

use libloading::Library;

use crate::sasl::SaslError;

const LIBRARY: &str = "libgssapi_krb5.so.2";
const COMPLETE: u32 = 0;
const CONTINUE_NEEDED: u32 = 1;
const FAILURE: u32 = 13 << 16;
const INDEFINITE: u32 = u32::MAX;
const CONFIDENTIALITY_AND_INTEGRITY: u32 = 16 | 32;
const MAJOR_STATUS: c_int = 1;
const MINOR_STATUS: c_int = 2;
/// 1.2.840.113554.1.2.2
const KERBEROS: Oid = Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02");
/// 1.2.840.113554.1.2.2.1
const PRINCIPAL_NAME: Oid = Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01");

type Handle = *mut c_void;
type Unused = *mut c_void;

#[repr(C)]
struct Oid(u32, *const u8);

impl Oid {
    const fn new(bytes: &'static [u8]) -> Self {
        Self(bytes.len() as u32, bytes.as_ptr())
    }
}

#[repr(C)]
struct OidSet(usize, *const Oid);

#[repr(C)]
struct StoreEntry(*const c_char, *const c_char);

#[repr(C)]
struct Store(u32, *const StoreEntry);

#[repr(C)]
struct Input<'a>(usize, *const u8, PhantomData<&'a [u8]>);

impl<'a> Input<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.len(), bytes.as_ptr(), PhantomData)
    }
}

#[repr(C)]
struct Output(usize, *mut u8);

#[derive(Clone, Copy)]
#[repr(C)]
pub enum Usage {
    Initiate = 1,
    Accept = 2,
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Gssapi {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Gssapi {
            fn open() -> Result<Self, libloading::Error> {
                unsafe {
                    let library = Library::new(LIBRARY)?;
                    Ok(Self { $($name: *library.get(stringify!($name))?,)* _library: library })
                }
            }
        }
    };
}

functions! {
    gss_import_name(&mut u32, &Input, &Oid, &mut Handle) -> u32;
    gss_display_name(&mut u32, Handle, &mut Output, Unused) -> u32;
    gss_display_status(&mut u32, u32, c_int, *const Oid, &mut u32, &mut Output) -> u32;
    gss_acquire_cred_from(
        &mut u32, Handle, u32, &OidSet, Usage, *const Store, &mut Handle, Unused, &mut u32
    ) -> u32;
    gss_init_sec_context(
        &mut u32, Handle, &mut Handle, Handle, *const Oid, u32, u32, Unused, &Input, Unused,
        &mut Output, Unused, Unused
    ) -> u32;
    gss_accept_sec_context(
        &mut u32, &mut Handle, Handle, &Input, Unused, Unused, Unused, &mut Output, Unused, Unused,
        Unused
    ) -> u32;
    gss_inquire_context(
        &mut u32, Handle, &mut Handle, Unused, Unused, Unused, Unused, Unused, Unused
    ) -> u32;
    gss_wrap(&mut u32, Handle, c_int, u32, &Input, Unused, &mut Output) -> u32;
    gss_unwrap(&mut u32, Handle, &Input, &mut Output, Unused, Unused) -> u32;
    gss_release_buffer(&mut u32, &mut Output) -> u32;
    gss_release_name(&mut u32, &mut Handle) -> u32;
    gss_release_cred(&mut u32, &mut Handle) -> u32;
    gss_delete_sec_context(&mut u32, &mut Handle, Unused) -> u32;
    krb5_init_context(&mut Handle) -> i32;
    krb5_free_context(Handle);
    krb5_get_default_realm(Handle, &mut *mut c_char) -> i32;
    krb5_free_default_realm(Handle, *mut c_char);
    krb5_get_host_realm(Handle, *const c_char, &mut *mut *mut c_char) -> i32;
    krb5_free_host_realm(Handle, *mut *mut c_char) -> i32;
}

impl Gssapi {
    pub fn get() -> Result<&'static Self, SaslError> {
        static OPENED: OnceLock<Result<Gssapi, String>> = OnceLock::new();
        OPENED
            .get_or_init(|| {
                Self::open().map_err(|error| format!("{:#}", anyhow::Error::new(error)))
            })
            .as_ref()
            .map_err(|cause| SaslError::NoLibrary(cause.clone()))
    }

    /// `store` says where keys and tickets are. An entry with no value keeps the library's default.
    pub fn acquire(
        &'static self,
        principal: Option<&str>,
        usage: Usage,
        store: &[(&CStr, Option<&str>)],
    ) -> Result<Credential, String> {
        let name = principal.map_or(Ok(Name(self, null_mut())), |text| self.import_name(text))?;
        let values: Vec<(&CStr, CString)> = store
            .iter()
            .filter_map(|&(key, value)| Some(CString::new(value?).map(|value| (key, value))))
            .collect::<Result<_, _>>()
            .map_err(|error| error.to_string())?;
        let entries: Vec<_> =
            values.iter().map(|(k, v)| StoreEntry(k.as_ptr(), v.as_ptr())).collect();
        let store = Store(entries.len() as u32, entries.as_ptr());
        let store = if entries.is_empty() { null() } else { &raw const store };
        let mut credential = Credential(self, null_mut());
        // Asking for the lifetime makes the library get tickets now, and report why it cannot.
        let mut lifetime = 0;
        self.call(|minor, _| unsafe {
            (self.gss_acquire_cred_from)(
                minor,
                name.1,
                INDEFINITE,
                &OidSet(1, &KERBEROS),
                usage,
                store,
                &mut credential.1,
                null_mut(),
                &mut lifetime,
            )
        })?;
        Ok(credential)
    }

    pub fn default_realm(&self) -> Option<String> {
        self.read_configuration(|context| unsafe {
            let mut realm = null_mut();
            ((self.krb5_get_default_realm)(context, &mut realm) == 0).then(|| {
                let text = CStr::from_ptr(realm).to_string_lossy().into_owned();
                (self.krb5_free_default_realm)(context, realm);
                text
            })
        })
    }

    /// What `[domain_realm]` says of the host.
    pub fn realm_of_host(&self, host: &str) -> Option<String> {
        let host = CString::new(host).ok()?;
        self.read_configuration(|context| unsafe {
            let mut realms = null_mut();
            if (self.krb5_get_host_realm)(context, host.as_ptr(), &mut realms) != 0 {
                return None;
            }
            let first = (*realms).as_ref().map(|realm| CStr::from_ptr(realm));
            let first = first.map(|realm| realm.to_string_lossy().into_owned());
            (self.krb5_free_host_realm)(context, realms);
            first.filter(|realm| !realm.is_empty())
        })
    }

    fn read_configuration(&self, read: impl FnOnce(Handle) -> Option<String>) -> Option<String> {
        let mut context = null_mut();
        if unsafe { (self.krb5_init_context)(&mut context) } != 0 {
            return None;
        }
        let value = read(context);
        unsafe { (self.krb5_free_context)(context) };
        value
    }

    fn import_name(&'static self, text: &str) -> Result<Name, String> {
        let mut name = Name(self, null_mut());
        self.call(|minor, _| unsafe {
            (self.gss_import_name)(
                minor,
                &Input::new(text.as_bytes()),
                &PRINCIPAL_NAME,
                &mut name.1,
            )
        })?;
        Ok(name)
    }

    /// Gives a call's major status and output, or the library's words for its failure.
    fn call(
        &self,
        function: impl FnOnce(&mut u32, &mut Output) -> u32,
    ) -> Result<(u32, Vec<u8>), String> {
        let mut minor = 0;
        let (major, output) = self.with_output(|output| function(&mut minor, output));
        if matches!(major, COMPLETE | CONTINUE_NEEDED) {
            return Ok((major, output));
        }
        // The minor status is the specific one, but the major's catch-all is no use beside it.
        let is_catch_all = major == FAILURE && minor != 0;
        let general = (!is_catch_all).then(|| self.describe(major, MAJOR_STATUS));
        let specific = (minor != 0).then(|| self.describe(minor, MINOR_STATUS));
        Err(general.into_iter().chain(specific).collect::<Vec<_>>().join(": "))
    }

    fn describe(&self, status: u32, kind: c_int) -> String {
        let (_, text) = self.with_output(|output| unsafe {
            (self.gss_display_status)(&mut 0, status, kind, null(), &mut 0, output)
        });
        String::from_utf8_lossy(&text).into_owned()
    }

    fn with_output(&self, function: impl FnOnce(&mut Output) -> u32) -> (u32, Vec<u8>) {
        let mut output = Output(0, null_mut());
        let major = function(&mut output);
        if output.1.is_null() {
            return (major, Vec::new());
        }
        let bytes = unsafe { slice::from_raw_parts(output.1, output.0) }.to_vec();
        unsafe { (self.gss_release_buffer)(&mut 0, &mut output) };
        (major, bytes)
    }
}

struct Name(&'static Gssapi, Handle);

impl Drop for Name {
    fn drop(&mut self) {
        unsafe { (self.0.gss_release_name)(&mut 0, &mut self.1) };
    }
}

pub struct Credential(&'static Gssapi, Handle);

impl Drop for Credential {
    fn drop(&mut self) {
        unsafe { (self.0.gss_release_cred)(&mut 0, &mut self.1) };
    }
}

pub struct SecurityContext {
    credential: Credential,
    /// The service's principal, on the side that initiates.
    target: Option<String>,
    handle: Handle,
    is_established: bool,
}

// MIT's handles belong to no thread, and `&mut self` keeps each to one thread at a time.
unsafe impl Send for SecurityContext {}

impl SecurityContext {
    pub fn accepting(credential: Credential) -> Self {
        Self { credential, target: None, handle: null_mut(), is_established: false }
    }

    pub fn initiating(credential: Credential, target: &str) -> Self {
        Self { credential, target: Some(target.into()), handle: null_mut(), is_established: false }
    }

    pub fn is_established(&self) -> bool {
        self.is_established
    }

    pub fn advance(&mut self, token: &[u8]) -> Result<Vec<u8>, SaslError> {
        let Credential(api, credential) = self.credential;
        let (handle, input, unused) = (&mut self.handle, &Input::new(token), null_mut());
        let (major, reply) = match &self.target {
            None => api
                .call(|minor, output| unsafe {
                    (api.gss_accept_sec_context)(
                        minor, handle, credential, input, unused, unused, unused, output, unused,
                        unused, unused,
                    )
                })
                .map_err(failed("accept the ticket")),
            Some(target) => api
                .import_name(target)
                .and_then(|name| {
                    api.call(|minor, output| unsafe {
                        (api.gss_init_sec_context)(
                            minor,
                            credential,
                            handle,
                            name.1,
                            &KERBEROS,
                            CONFIDENTIALITY_AND_INTEGRITY,
                            0,
                            unused,
                            input,
                            unused,
                            output,
                            unused,
                            unused,
                        )
                    })
                })
                .map_err(failed(&format!("get a ticket for {target:?}"))),
        }?;
        self.is_established = major == COMPLETE;
        Ok(reply)
    }

    pub fn initiator_name(&mut self) -> Result<String, SaslError> {
        let (api, unused) = (self.credential.0, null_mut());
        let mut name = Name(api, null_mut());
        api.call(|minor, _| unsafe {
            (api.gss_inquire_context)(
                minor,
                self.handle,
                &mut name.1,
                unused,
                unused,
                unused,
                unused,
                unused,
                unused,
            )
        })
        .and_then(|_| {
            api.call(|minor, out| unsafe { (api.gss_display_name)(minor, name.1, out, unused) })
        })
        .and_then(|(_, text)| String::from_utf8(text).map_err(|error| error.to_string()))
        .map_err(failed("read the principal's name"))
    }

    pub fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>, SaslError> {
        let api = self.credential.0;
        let wrapped = api.call(|minor, output| unsafe {
            (api.gss_wrap)(minor, self.handle, 0, 0, &Input::new(message), null_mut(), output)
        });
        Ok(wrapped.map_err(failed("sign a message"))?.1)
    }

    pub fn unwrap(&mut self, token: &[u8]) -> Result<Vec<u8>, SaslError> {
        // The input is not `const` in C, so the library gets a copy that it could write to.
        let (api, mut token) = (self.credential.0, token.to_vec());
        let input = Input(token.len(), token.as_mut_ptr(), PhantomData);
        let unwrapped = api.call(|minor, output| unsafe {
            (api.gss_unwrap)(minor, self.handle, &input, output, null_mut(), null_mut())
        });
        Ok(unwrapped.map_err(failed("verify a message"))?.1)
    }
}

impl Drop for SecurityContext {
    fn drop(&mut self) {
        unsafe { (self.credential.0.gss_delete_sec_context)(&mut 0, &mut self.handle, null_mut()) };
    }
}

fn failed(action: &str) -> impl FnOnce(String) -> SaslError {
    move |cause| SaslError::Kerberos { action: action.into(), cause }
}

static CONFIGURATION_FILE: OnceLock<PathBuf> = OnceLock::new();

pub fn configuration_file() -> Option<&'static Path> {
    CONFIGURATION_FILE.get().map(PathBuf::as_path)
}

pub fn set_configuration_file(file: &Path) -> Result<(), SaslError> {
    if fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() > 1) {
        let cause = "cannot be applied once other threads run".into();
        return Err(SaslError::Setting { key: "java.security.krb5.conf", cause });
    }
    // Sound while no other thread can be reading the environment.
    unsafe { env::set_var("KRB5_CONFIG", CONFIGURATION_FILE.get_or_init(|| file.into())) };
    Ok(())
}
