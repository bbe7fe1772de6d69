cd "$folder" || exit 1
evolve=("$python" -P -m evolve)
coordinator="" head="" ending=""

# Slurm sends USR1 shortly before the time limit, and TERM when it cancels or preempts the job.
end() {
    ending=$1
    [[ -z $coordinator ]] || kill -TERM "$coordinator" 2>/dev/null
}
trap 'end limit' USR1
trap 'end cancelled' TERM

# Prints how many executions the run has finished, or nothing if there is no such run yet.
finished() {
    "${evolve[@]}" status --json "${database[@]}" -- "$name" 2>/dev/null |
        "$python" -I -c 'import json, sys; print(json.load(sys.stdin).get("executions", ""))'
}

start_ray() {
    local others=(srun --export=ALL --exclude="$SLURMD_NODENAME" --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_PER_TASK")
    local count=$((SLURM_JOB_NUM_NODES - 1)) ip scratch node
    # The token lives only in this job's environment.
    RAY_AUTH_TOKEN=$("$python" -I -c 'import secrets; print(secrets.token_hex(32))') || return
    export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
    export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 # or each process of Ray would look up its route to the internet
    # This node's address, as the others see it.
    ip=$("${others[@]}" --nodes=1 --ntasks=1 printenv SLURM_LAUNCH_NODE_IPADDR) || return
    scratch=$(mktemp -d /tmp/ray-XXXXXXXX) || return # short, since Ray keeps sockets there
    node=("$python" -P -m evolve.executors.ray.node "$ip" "$scratch" "${resources[@]}")
    "${node[@]}" --head --port=0 --include-dashboard=false >/dev/null &
    head=$!
    until [[ -s $scratch/ray_current_cluster ]]; do
        kill -0 "$head" 2>/dev/null && [[ -z $ending ]] || return
        sleep 0.2
    done
    address=$(<"$scratch/ray_current_cluster")
    "${others[@]}" --nodes="$count" --ntasks="$count" --kill-on-bad-exit=0 --wait=0 \
        "${node[@]}" --address="$address" >/dev/null &
}

stop_ray() {
    [[ -n $head ]] || return 0
    echo "Stopping Ray. Slurm will report that as a cancelled step." >&2
    scancel --signal=TERM "$SLURM_JOB_ID" # reaches what srun started, and not this script
    kill -TERM "$head" 2>/dev/null
    wait "$head"
    head=""
}
trap stop_ray EXIT

address=local # on one node, the run starts a Ray of its own, on loopback
if ((SLURM_JOB_NUM_NODES > 1)) && ! start_ray; then
    echo "Ray did not start." >&2
    exit 1
fi

before=$(finished)
options+=(--address="$address" "${database[@]}")
if [[ -n $ending ]]; then
    echo "The job was told to end before the run began." >&2
    exit 1
elif [[ -n $before ]]; then
    "${evolve[@]}" resume "${options[@]}" -- "$name" &
else
    "${evolve[@]}" run --name="$name" "${first_options[@]}" "${options[@]}" -- "$task" &
fi
coordinator=$!
[[ -z $ending ]] || end "$ending"
# A signal cuts `wait` short, so the status comes from a last one, once the coordinator has gone.
while kill -0 "$coordinator" 2>/dev/null; do wait "$coordinator"; done
wait "$coordinator"
status=$?
coordinator=""
stop_ray

[[ $ending == limit && $status != 0 ]] || exit "$status"
after=$(finished)
if ((${after:-0} <= ${before:-0})); then
    echo "No execution finished within the time limit, so the job is not requeued. Give it a longer --time." >&2
    exit 1
fi
echo "The time limit is near, with $after executions finished. Requeueing the job, which resumes the run." >&2
scontrol requeue "$SLURM_JOB_ID" || { echo "Slurm did not requeue it. Submit this script again." >&2 && exit 1; }
