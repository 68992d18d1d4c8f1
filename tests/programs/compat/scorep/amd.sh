# shellcheck shell=bash
# The 50 variables of a job that measures four MI300A with Score-P and its two energy plug-ins.
set_all() { for pair; do export "SCOREP_$pair"; done; }
set_all ENABLE_PROFILING=false ENABLE_{TRACING,UNWINDING}=true VERBOSE=false TOTAL_MEMORY=500M PAGE_SIZE=8K TIMER=tsc
set_all EXPERIMENT_DIRECTORY=experiments/scorep-experiment {OVERWRITE_EXPERIMENT_DIRECTORY,FORCE_CFG_FILES}=true
set_all MACHINE_NAME=Linux EXECUTABLE=
set_all PROFILING_{TASK_EXCHANGE_NUM=1K,MAX_CALLPATH_DEPTH=100,BASE_NAME=profile,FORMAT=cube4,ENABLE_CORE_FILES=false}
set_all PROFILING_{ENABLE_CLUSTERING=true,CLUSTER_COUNT=64,CLUSTERING_MODE=subtree,CLUSTERED_REGION=}
set_all TRACING_{USE_SION=false,MAX_PROCS_PER_SION_FILE=1K,CONVERT_CALLING_CONTEXT_EVENTS=false}
set_all {FILTERING_FILE,SUBSTRATE_PLUGINS,LIBWRAP_{PATH,ENABLE},METRIC_{RUSAGE,PERF}{,_PER_PROCESS}}=
set_all {SUBSTRATE_PLUGINS,LIBWRAP_ENABLE,METRIC_{RUSAGE,PLUGINS,PERF},SAMPLING}_SEP=,
set_all METRIC_PLUGINS=coretemp_plugin,arocm_smi_plugin METRIC_{AROCM_SMI,CORETEMP}_INTERVAL_US=1000
set_all "METRIC_AROCM_SMI_PLUGIN=$(echo rocm_smi:::{energy_count,busy_percent,current_socket_power}:device={0..3} | tr ' ' ,)"
set_all "METRIC_CORETEMP_PLUGIN=$(echo coretemp:::hwmon{2..5}:power1_input | tr ' ' ,)"
set_all SAMPLING_EVENTS=timer@1000 TOPOLOGY_{PLATFORM,PROCESS}=true {MEMORY_RECORDING,IO_POSIX}=false
set_all HIP_ENABLE=api,kernel,kernel_callsite,malloc,memcpy,sync HIP_ACTIVITY_BUFFER_SIZE=10M
