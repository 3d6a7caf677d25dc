/* Two runs that write the same file, the first of them only with an approval; a person at another
 * terminal; the kill switch; and one crash at any point. It follows app/governing.py and
 * gateway/{pipeline,approval,journal,recovery}.py. A d_step is one commit, or one look at the
 * ledger or the switch.
 *
 * Left out: refusals, which only end a call; readers; and a second kill during a clear.
 * Each #if plants a fault, which test_model.py expects spin to find.
 */

mtype = { IDLE, RESUME, DECIDE, ASK, PROMPT, ANSWER, LOCK, LOOK, RECHECK, RUN, WRITE, END };
mtype = { NONE, OPEN, ANSWERED };

/* The ledger. A question's id is a bit: the same call has another if its facts have changed. */
bool intent[2], receipt[2], locked[2];
byte approved[2];
mtype row[2] = NONE;
byte row_id[2];

bool switch_on;
bool may_crash = true;
mtype at[2] = IDLE;

/* What really happened, for the assertions alone. */
byte effects[2], uses[2], ever_approved[2];
byte before_kill[2];  /* Approvals that a kill overtook before the run's last look at the switch. */
bool under_kill[2];   /* The switch has been on ever since the intent was committed. */

inline answer(r) {
  row[r] = ANSWERED;
  approved[r] = approved[r] | row_id[r];
  ever_approved[r] = ever_approved[r] | row_id[r];
  before_kill[r] = before_kill[r] & ~row_id[r]
}

inline cancel(r) {
  row[r] = NONE; row_id[r] = 0;
  if :: !intent[r] -> approved[r] = 0 :: else fi
}

inline finish(r) { receipt[r] = true; locked[r] = false; row[r] = NONE; row_id[r] = 0 }

inline exit_process() { at[me] = IDLE; id = 0; known = 0; seen = false; staged = false }

/* Kernel.stopping */
inline look() { seen = seen || switch_on }

#define ASKS (me == 0)
#ifdef ANY_APPROVAL
#define MAY_GO (!ASKS || known != 0)
#else
#define MAY_GO (!ASKS || known & id)
#endif

active [2] proctype agent() {
  byte me = _pid, other = 1 - _pid;
  byte id, known;  /* The question, and the approvals in this process's fold. */
  bool seen;       /* Interrupt.killed */
  bool staged;     /* A receipt that is not durable yet. */

  do
  :: at[me] == IDLE -> break  /* Nobody has to resume a run. */
  :: d_step { at[me] == IDLE && !receipt[me] -> known = approved[me]; at[me] = RESUME }

  /* The last process's death, and recovery.take_stock */
  :: d_step { at[me] == RESUME ->
       locked[me] = false; at[me] = DECIDE;
#ifndef RUN_AGAIN
       if :: intent[me] -> finish(me); at[me] = END :: else fi
#endif
     }

  :: atomic { at[me] == DECIDE ->
       look();
       if :: id = 1 :: ASKS -> id = 2 fi;
       if :: seen -> at[me] = END :: !seen && MAY_GO -> at[me] = LOCK :: else -> at[me] = ASK fi
     }

  /* approval.ask */
  :: d_step { at[me] == ASK ->
       if :: row_id[me] != id -> row[me] = OPEN; row_id[me] = id :: else fi;
       at[me] = PROMPT
     }
  :: d_step { at[me] == PROMPT && row[me] == OPEN -> answer(me); known = known | id; at[me] = ANSWER }
  :: d_step { at[me] == PROMPT -> look(); at[me] = (seen -> END : ANSWER) }
  :: d_step { at[me] == ANSWER ->  /* Journal.still_open */
       if :: row[me] != OPEN -> known = known | approved[me] :: else fi;
       at[me] = (MAY_GO -> LOCK : END)
     }

  /* Journal.commit_locking */
#ifdef NO_LOCKS
  :: d_step { at[me] == LOCK ->
#else
  :: d_step { at[me] == LOCK && !locked[other] ->
#endif
#ifndef NO_INTENT
       intent[me] = true;
#endif
       locked[me] = true; uses[me]++; under_kill[me] = switch_on; at[me] = LOOK
     }
#ifndef DEAD_HOLD_LOCKS
  :: d_step { at[me] == LOCK && locked[other] && at[other] == IDLE -> locked[other] = false }
#endif
  :: d_step { at[me] == LOCK && locked[other] && switch_on -> seen = true; at[me] = END }

  /* pipeline.recheck: the switch first, since a clear cancels approvals before it turns it off. */
  :: d_step { at[me] == LOOK ->
#ifndef NO_LAST_LOOK
       look();
#endif
       staged = seen; at[me] = (seen -> END : RECHECK)
     }
  :: d_step { at[me] == RECHECK ->
#if !defined(TRUST_THE_FOLD) && !defined(ANY_APPROVAL) && !defined(NO_LAST_LOOK)
       staged = ASKS && (row[me] != ANSWERED || row_id[me] != id);
#endif
       at[me] = (staged -> END : RUN)
     }

  :: d_step { at[me] == RUN ->
       effects[me]++;
       assert(intent[me]);
       assert(effects[me] == 1 && uses[me] == 1);
       assert(ever_approved[me] & id || !ASKS);
       assert(at[other] != WRITE);
       assert(!seen && !under_kill[me]);
#ifndef NO_LAST_LOOK
       assert(!(before_kill[me] & id));
#endif
       at[me] = WRITE
     }
  :: d_step { at[me] == WRITE -> staged = true; at[me] = END }

  /* Gateway.end */
  :: d_step { at[me] == END ->
       if :: staged -> finish(me) :: else fi;
       if :: seen -> cancel(me) :: else fi;
       locked[me] = false; exit_process()
     }

  :: d_step { at[me] != IDLE && may_crash -> may_crash = false; exit_process() }
  od
}

/* Governing.answer. The table lets an answer in only while its question is open. */
active proctype person() {
end:
  do
  :: d_step { row[0] == OPEN -> answer(0) }
  od
}

inline overtake(r) {
  if :: at[r] != RECHECK && at[r] != RUN -> before_kill[r] = ever_approved[r] :: else fi
}

inline cancel_all() {
  listed = row[0] != NONE;
  d_step { if :: listed -> cancel(0) :: else fi; listed = false }
}

/* Governing.kill, and then perhaps its clear */
active proctype killer() {
  bool listed;
  d_step { switch_on = true; overtake(0) };
  if :: cancel_all() :: skip /* It died, or the ledger was busy. */ fi;
  if
  :: cancel_all(); d_step { switch_on = false; under_kill[0] = false; under_kill[1] = false }
  :: skip
  fi
}
