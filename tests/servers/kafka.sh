# shellcheck shell=bash
# Private Apache Kafka clusters in KRaft mode, for scripts/server.

FAST_STARTUP_JVM_OPTIONS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xms256m -Xmx1g'

run_kafka_tool() {
  # shellcheck disable=SC2086  # A list of options.
  java $FAST_STARTUP_JVM_OPTIONS -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$KAFKA_JARS/*" \
    "$@"
}

# print_broker_properties DIRECTORY ID VOTERS LISTENERS PROTOCOLS
print_broker_properties() {
  local replicas=$((BROKERS < 3 ? BROKERS : 3))
  cat <<PROPERTIES
process.roles=broker,controller
node.id=$2
log.dirs=$1/data
controller.quorum.voters=$3
listeners=$4
listener.security.protocol.map=$5
controller.listener.names=CONTROLLER
inter.broker.listener.name=BROKERS
auto.create.topics.enable=false
default.replication.factor=$replicas
min.insync.replicas=$((replicas / 2 + 1))
offsets.topic.replication.factor=$replicas
offsets.topic.num.partitions=3
transaction.state.log.replication.factor=$replicas
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=6000
log.cleaner.dedupe.buffer.size=8388608
PROPERTIES
  printf '%s\n' "${SETTINGS[@]}"
}

create_kafka() {
  local directory=$1 id node listener name address user cluster_id voters='' protocols listeners
  local -a controllers format_options=() jvm_options
  local -A addresses
  ensure_kafka_installed
  read -ra jvm_options <<<"${KAFKA_JVM_OPTIONS:-$FAST_STARTUP_JVM_OPTIONS}"
  cluster_id=$(head -c 16 /dev/urandom | basenc --base64url | tr -d =)
  for user in "${SCRAM_USERS[@]}"; do
    format_options+=(--add-scram "SCRAM-SHA-512=[name=${user%%:*},password=${user#*:}]")
  done
  for id in $(seq "$BROKERS"); do
    controllers[id]=127.0.0.1:$(reserve_port "$directory")
    voters+=,$id@${controllers[id]}
  done

  for id in $(seq "$BROKERS"); do
    node=$directory/$id
    mkdir "$node"
    listeners=CONTROLLER://${controllers[id]} protocols=CONTROLLER:PLAINTEXT
    for listener in BROKERS:PLAINTEXT "${EXTRA_LISTENERS[@]}"; do
      name=${listener%%:*}
      address=127.0.0.1:$(reserve_port "$directory")
      listeners+=,$name://$address
      protocols+=,$name:${listener#*:}
      addresses[$name]+=,$address
      echo "KAFKA_$name=$address" >>"$node/env"
    done
    print_broker_properties "$node" "$id" "${voters#,}" "$listeners" "$protocols" \
      >"$node/server.properties"
    run_capturing_output run_kafka_tool kafka.tools.StorageTool format \
      --config "$node/server.properties" "--cluster-id=$cluster_id" "${format_options[@]}"
    define_server "$node" TERM 'Kafka Server started' java "${jvm_options[@]}" \
      -Dorg.slf4j.simpleLogger.showDateTime=true -Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss \
      -Dorg.slf4j.simpleLogger.log.state.change.logger=warn \
      -cp "$KAFKA_JARS/*" kafka.Kafka server.properties
  done
  for name in "${!addresses[@]}"; do
    echo "KAFKA_$name=${addresses[$name]#,}"
  done >"$directory/env"
}
