//! `os.time` and `os.date`, always in UTC.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use mlua::{Error, ExternalResult, IntoLua, Lua, LuaString, Result, Table, Value};

const MAX_LAYOUT_BYTES: usize = 1024;

pub fn time(date: Option<Table>) -> Result<i64> {
    let Some(date) = date else { return Ok(Timestamp::now().as_second()) };
    let field =
        |name: &str, default: i64| date.raw_get::<Option<i32>>(name).map(|value| value.map_or(default, i64::from));
    // A field out of its range carries over, so day 32 is in the next month.
    let months = Span::new().try_months(field("month", -1)? - 1).into_lua_err()?;
    let year = Date::new(i16::try_from(field("year", -1)?).into_lua_err()?, 1, 1);
    let month = year.and_then(|year| year.checked_add(months)?.to_zoned(TimeZone::UTC)).into_lua_err()?;
    let hours = (field("day", -1)? - 1) * 24 + field("hour", 12)?;
    Ok(month.timestamp().as_second() + (hours * 60 + field("min", 0)?) * 60 + field("sec", 0)?)
}

pub fn date(lua: &Lua, (layout, time): (Option<LuaString>, Option<i64>)) -> Result<Value> {
    if layout.as_ref().is_some_and(|layout| layout.as_bytes().len() > MAX_LAYOUT_BYTES) {
        return Err(Error::runtime("the date's layout is too long"));
    }
    let layout = layout.map_or_else(|| "%c".to_owned(), |layout| layout.to_string_lossy());
    let layout = layout.trim_start_matches('!');
    let time =
        time.map_or_else(|| Ok(Timestamp::now()), Timestamp::from_second).into_lua_err()?.to_zoned(TimeZone::UTC);
    if layout.starts_with("*t") {
        let weekday = time.weekday().to_sunday_one_offset();
        let small = [time.month(), time.day(), time.hour(), time.minute(), time.second(), weekday];
        let table = lua.create_table_from(["month", "day", "hour", "min", "sec", "wday"].into_iter().zip(small))?;
        table.raw_set("year", time.year())?;
        table.raw_set("yday", time.day_of_year())?;
        table.raw_set("isdst", false)?;
        return table.into_lua(lua);
    }
    let mut text = String::new();
    let mut letters = layout.chars();
    while let Some(letter) = letters.next() {
        match (letter == '%').then(|| letters.next()).flatten() {
            Some('c') => text += &time.strftime("%d %b %y %H:%M UTC").to_string(),
            Some('x') => text += &time.strftime("%H/%M/%S").to_string(),
            Some('X') => text += &time.strftime("%H:%M:%S").to_string(),
            Some(flag) if "%aAbBdFHImMpPSwyYzZ".contains(flag) => {
                text += &time.strftime(&format!("%{flag}")).to_string()
            }
            unknown => text.extend([letter].into_iter().chain(unknown)),
        }
    }
    text.into_lua(lua)
}
