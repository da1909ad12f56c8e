//! When a schedule is due.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use prestage_model::{Automation, Error, Firing, FiringStatus, Result, Schedule, Trigger};

/// A firing that no server took within this time is not run.
const LATEST: SignedDuration = SignedDuration::from_hours(1);
/// Past this many, missed firings are no longer counted.
const MAX_COUNTED: usize = 10_000;
const MAX_CRON_BYTES: usize = 500;

pub(crate) struct Calendar {
    cron: Cron,
    zone: TimeZone,
}

impl Calendar {
    pub fn new(Schedule { cron, time_zone }: &Schedule) -> Result<Self> {
        let invalid = |problem: &dyn std::fmt::Display| {
            Error::new("automation.invalid", format!("the schedule `{cron:.100}` is not valid: {problem}"))
                .hint("give minute, hour, day, month and weekday, such as '30 2 * * mon-fri', or @daily")
        };
        if cron.len() > MAX_CRON_BYTES {
            return Err(invalid(&format_args!("it is longer than {MAX_CRON_BYTES} bytes")));
        }
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(cron).map_err(|it| invalid(&it))?;
        let zone = time_zone.as_deref().map(str::trim).map_or(Ok(TimeZone::UTC), |name| {
            TimeZone::get(name).map_err(|_| {
                Error::new("automation.invalid", format!("this host knows no time zone `{name:.100}`"))
                    .hint("give a name such as Europe/Paris; the host needs the tzdata package")
            })
        })?;
        let calendar = Self { cron, zone };
        calendar.next(Timestamp::now()).ok_or_else(|| invalid(&"it never comes"))?;
        Ok(calendar)
    }

    pub fn next(&self, after: Timestamp) -> Option<Timestamp> {
        self.cron
            .find_next_occurrence(&after.to_zoned_datetime(self.zone.clone()), false)
            .ok()
            .map(|time| time.timestamp())
    }

    /// What became due after `since`: at most one firing to run, and one that stands for all that were missed.
    pub fn firings(&self, automation: &Automation, since: Timestamp, now: Timestamp, is_busy: bool) -> Vec<Firing> {
        let due = |after| std::iter::successors(self.next(after), |time| self.next(*time)).take_while(|it| *it <= now);
        let latest = due(since.max(now - LATEST)).last();
        let missed: Vec<_> = due(since).take_while(|time| Some(*time) != latest).take(MAX_COUNTED).collect();
        let firing = |time: Timestamp, error: Option<Error>| Firing {
            id: time.to_string(),
            scope: automation.scope.clone(),
            automation: automation.name.clone(),
            trigger: Trigger::Schedule,
            time,
            status: if error.is_some() { FiringStatus::Skipped } else { FiringStatus::Waiting },
            launch: None,
            outcome: None,
            error,
        };
        let missed = missed.first().map(|first| {
            let times = match missed.len() {
                1 => "it was due".into(),
                MAX_COUNTED => format!("it was due, nor {MAX_COUNTED} or more times from then"),
                count => format!("it was due, nor the next {} time(s)", count - 1),
            };
            firing(*first, Some(Error::new("automation.missed", format!("no server was running when {times}"))))
        });
        let busy = is_busy.then(|| Error::new("automation.busy", "the firing before it had not ended"));
        missed.into_iter().chain(latest.map(|time| firing(time, busy))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calendar(cron: &str, zone: &str) -> Result<Calendar> {
        Calendar::new(&Schedule { cron: cron.into(), time_zone: Some(zone.into()) })
    }

    fn next_two(cron: &str, after: &str) -> [String; 2] {
        let (calendar, mut time) = (calendar(cron, "America/New_York").unwrap(), after.parse().unwrap());
        [(); 2].map(|()| {
            time = calendar.next(time).unwrap();
            time.to_string()
        })
    }

    #[test]
    fn a_time_that_daylight_saving_skips_runs_at_the_end_of_the_gap() {
        assert_eq!(next_two("30 2 * * *", "2031-03-09T00:00Z"), ["2031-03-09T07:00:00Z", "2031-03-10T06:30:00Z"]);
    }

    #[test]
    fn a_time_that_daylight_saving_repeats_runs_once_and_an_hourly_one_runs_each_hour() {
        assert_eq!(next_two("30 1,3 * * *", "2031-11-02T00:00Z"), ["2031-11-02T05:30:00Z", "2031-11-02T08:30:00Z"]);
        assert_eq!(next_two("30 * * * *", "2031-11-02T05:00Z"), ["2031-11-02T05:30:00Z", "2031-11-02T06:30:00Z"]);
    }

    #[test]
    fn a_schedule_is_read_as_people_type_it_or_refused() {
        for cron in ["@daily", " 0  9 * * Mon-Fri\r\n", "*/15\t* * * 7"] {
            assert_eq!(calendar(cron, "europe/paris ").err(), None, "{cron}");
        }
        for cron in ["", "daily", "* * * * * *", "61 * * * *", "0 0 30 2 *", "@reboot"] {
            assert!(calendar(cron, "UTC").is_err(), "{cron}");
        }
        assert!(calendar("@daily", "Mars/Olympus").is_err());
    }
}
