//! The native methods of `heddle.yarn.NativeEngine`.
//!
//! Java holds a number for each engine, never a pointer, so a call after `stop` is an exception and no crash. No panic
//! leaves this file: each becomes an exception too.
#![allow(unsafe_code, reason = "the JVM finds each method by its unmangled name; these names are used nowhere else")]

mod commands;
mod decisions;
mod queues;
mod reports;
mod session;
mod wire;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::{Context, Result, anyhow};
use heddle_engine::Monitor;
use jni::JNIEnv;
use jni::objects::{JByteArray, JClass, JLongArray, JString};
use parking_lot::Mutex;

use session::{Refused, Session};

struct Running {
    session: Mutex<Session>,
    /// Apart from the session, so that reading the counters never waits for a turn.
    monitor: Monitor,
}

static ENGINES: Mutex<BTreeMap<i64, Arc<Running>>> = Mutex::new(BTreeMap::new());
static LAST_NUMBER: AtomicI64 = AtomicI64::new(0);

fn running(engine: i64) -> Result<Arc<Running>> {
    ENGINES.lock().get(&engine).cloned().context("the engine has stopped")
}

/// Runs the body of a native method. If it fails or panics, an exception is thrown and Java ignores the result.
fn guarded<'local, T: Default>(mut env: JNIEnv<'local>, body: impl FnOnce(&JNIEnv<'local>) -> Result<T>) -> T {
    let outcome = catch_unwind(AssertUnwindSafe(|| body(&env))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(anyhow!("the engine panicked: {}", text.unwrap_or("it gave no message")))
    });
    outcome.unwrap_or_else(|error| {
        let class = if error.is::<Refused>() { "heddle/yarn/RefusedException" } else { "heddle/yarn/EngineException" };
        // The JVM may have thrown already, as it does when it is out of memory. A throw that fails leaves its own.
        if !env.exception_check().unwrap_or(true) {
            _ = env.throw_new(class, format!("{error:#}"));
        }
        T::default()
    })
}

fn leading_bytes(env: &JNIEnv<'_>, array: &JByteArray<'_>, length: i32) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length.try_into()?];
    env.get_byte_array_region(array, 0, &mut bytes)?;
    Ok(bytes.into_iter().map(i8::cast_unsigned).collect())
}

#[unsafe(no_mangle)]
extern "system" fn Java_heddle_yarn_NativeEngine_start(
    env: JNIEnv<'_>,
    _: JClass<'_>,
    settings: JByteArray<'_>,
    length: i32,
) -> i64 {
    guarded(env, |env| {
        let session = Session::start(&leading_bytes(env, &settings, length)?)?;
        let (number, monitor) = (LAST_NUMBER.fetch_add(1, Ordering::Relaxed) + 1, session.engine().monitor());
        ENGINES.lock().insert(number, Arc::new(Running { session: Mutex::new(session), monitor }));
        Ok(number)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_heddle_yarn_NativeEngine_turn<'local>(
    env: JNIEnv<'local>,
    _: JClass<'_>,
    engine: i64,
    commands: JByteArray<'_>,
    length: i32,
) -> JLongArray<'local> {
    guarded(env, |env| {
        let words = running(engine)?.session.lock().turn(&leading_bytes(env, &commands, length)?)?;
        let array = env.new_long_array(words.len().try_into()?)?;
        env.set_long_array_region(&array, 0, &words)?;
        Ok(array)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_heddle_yarn_NativeEngine_books<'local>(
    env: JNIEnv<'local>,
    _: JClass<'_>,
    engine: i64,
) -> JString<'local> {
    guarded(env, |env| Ok(env.new_string(reports::books(running(engine)?.session.lock().engine())?)?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_heddle_yarn_NativeEngine_counters<'local>(
    env: JNIEnv<'local>,
    _: JClass<'_>,
    engine: i64,
) -> JString<'local> {
    guarded(env, |env| Ok(env.new_string(reports::counters(&running(engine)?.monitor.metrics()))?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_heddle_yarn_NativeEngine_stop(env: JNIEnv<'_>, _: JClass<'_>, engine: i64) {
    guarded(env, |_| {
        // Dropping it joins its threads, which must not hold up calls on other engines.
        let stopped = ENGINES.lock().remove(&engine);
        drop(stopped);
        Ok(())
    });
}
