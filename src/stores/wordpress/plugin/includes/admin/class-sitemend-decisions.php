<?php
/**
 * Carries a form's decision to the daemon.
 *
 * @package sitemend
 */

/**
 * Each decision names what its form showed: the candidate's address, the diffs' digest or the change's number.
 */
final class Sitemend_Decisions {
	/**
	 * Carries out a decision whose nonce has been checked, and says what came of it.
	 *
	 * @param Sitemend_Watched_Site $site The site.
	 * @param string                $task What the form asks for.
	 */
	public static function carry_out( Sitemend_Watched_Site $site, string $task ): Sitemend_Admin_Notice {
		if ( ! $site->may_decide() ) {
			wp_die( esc_html( $site->obstacle() ), '', 403 );
		}
		$outcome = self::send( $site, $task );
		if ( ! is_wp_error( $outcome ) ) {
			return $outcome;
		}
		if ( 'sitemend_no_answer' === $outcome->get_error_code() ) {
			return new Sitemend_Admin_Notice( 'warning', __( 'The sitemend daemon has not answered yet, and may still be at work. Look under Changes in a minute, before you try again.', 'sitemend' ) );
		}
		return new Sitemend_Admin_Notice( 'error', $outcome->get_error_message() );
	}

	/**
	 * Returns a field of the form as it was sent.
	 *
	 * @param string $name The field's name.
	 */
	public static function field( string $name ): string {
		return is_string( $_POST[ $name ] ?? null ) ? wp_unslash( $_POST[ $name ] ) : '';
	}

	/**
	 * Sends the request for a task.
	 *
	 * @param Sitemend_Watched_Site $site The site.
	 * @param string                $task What the form asks for.
	 * @return Sitemend_Admin_Notice|WP_Error
	 */
	private static function send( Sitemend_Watched_Site $site, string $task ) {
		$ids  = wp_parse_id_list( self::field( 'ids' ) );
		$link = array( 'target' => self::field( 'target' ) );
		switch ( $task ) {
			case 'accept':
				$body = array(
					'url' => self::field( 'url' ),
					'ids' => array_values( $ids ),
				);
				return self::describe_run( $site->ask( '/accept', self::chosen_cause(), $body ) );
			case 'repoint':
				return self::describe_run( $site->ask( '/fix', array(), $link + array( 'to' => trim( self::field( 'to' ) ) ) ) );
			case 'remove':
				return self::describe_run( $site->ask( '/fix', array(), $link + array( 'unlink' => true ) ) );
			case 'approve':
				$body = array(
					'ids'    => array_values( $ids ),
					'digest' => self::field( 'digest' ),
				);
				return self::success( $site->ask( '/bulk/approve', array(), $body ), __( 'Approved. sitemend writes that next, and then lists it under Changes.', 'sitemend' ) );
			case 'ignore':
				/* translators: %s: a user's name. */
				$body = array( 'reason' => sprintf( __( '%s, in WordPress', 'sitemend' ), wp_get_current_user()->display_name ) );
				return self::success( self::act_on_causes( $site, 'ignore', $body ), __( 'Ignored. You can take that back in the list of what is ignored.', 'sitemend' ) );
			case 'retry':
				return self::success( self::act_on_causes( $site, 'retry', array() ), __( 'sitemend will look at it again.', 'sitemend' ) );
			case 'undo':
				return self::describe_undo( $site->ask( '/changes/' . absint( self::field( 'change' ) ) . '/undo', array(), array() ) );
			case 'sweep':
				return self::success( $site->ask( '/sweep', array(), array() ), __( 'sitemend is checking the site. Come back in a few minutes.', 'sitemend' ) );
			default:
				return new WP_Error( 'sitemend_refused', __( 'That form is not known. Load the page again.', 'sitemend' ) );
		}
	}

	/**
	 * Returns the filter for the form's cause.
	 */
	private static function chosen_cause(): array {
		return array(
			'rule'  => self::field( 'rule' ),
			'cause' => self::field( 'cause' ),
		);
	}

	/**
	 * Ignores or retries one cause on every page, or some causes on the page of one bug.
	 *
	 * @param Sitemend_Watched_Site $site   The site.
	 * @param string                $action `ignore` or `retry`.
	 * @param array                 $body   The request's body.
	 * @return array|WP_Error
	 */
	private static function act_on_causes( Sitemend_Watched_Site $site, string $action, array $body ) {
		$answer = new WP_Error( 'sitemend_refused', __( 'That is no longer there, so nothing was changed.', 'sitemend' ) );
		$bug    = absint( self::field( 'bug' ) );
		if ( 0 !== $bug ) {
			foreach ( array_filter( wp_unslash( (array) ( $_POST['causes'] ?? array() ) ), 'is_string' ) as $cause ) {
				$answer = $site->ask( "/bugs/$bug/$action", array( 'cause' => $cause ), $body );
				if ( is_wp_error( $answer ) ) {
					break;
				}
			}
			return $answer;
		}
		// Without its cause, the filter would choose every problem of the rule.
		if ( in_array( '', self::chosen_cause(), true ) ) {
			return $answer;
		}
		$result = $site->ask( "/bulk/$action", self::chosen_cause() + array( 'status' => self::field( 'status' ) ), $body );
		return is_wp_error( $result ) || $result['changed'] > 0 ? $result : $answer;
	}

	/**
	 * Says that a request was carried out, if it was.
	 *
	 * @param array|WP_Error $answer The daemon's answer.
	 * @param string         $text   What to say.
	 * @return Sitemend_Admin_Notice|WP_Error
	 */
	private static function success( $answer, string $text ) {
		return is_wp_error( $answer ) ? $answer : new Sitemend_Admin_Notice( 'success', $text );
	}

	/**
	 * Says what came of an undo.
	 *
	 * @param array|WP_Error $run The daemon's answer.
	 * @return Sitemend_Admin_Notice|WP_Error
	 */
	private static function describe_undo( $run ) {
		if ( is_wp_error( $run ) ) {
			return $run;
		}
		$notices = Sitemend_Admin_Html::without_commands( implode( "\n", $run['notices'] ) );
		$text    = __( 'The change is undone. sitemend does not make it again by itself.', 'sitemend' );
		return new Sitemend_Admin_Notice( $run['notices'] ? 'warning' : 'success', trim( "$text $notices" ) );
	}

	/**
	 * Says what a run has made of the order for a link: what it wrote, what needs approval, and what it left and why.
	 *
	 * @param array|WP_Error $run The daemon's answer.
	 * @return Sitemend_Admin_Notice|WP_Error
	 */
	private static function describe_run( $run ) {
		if ( is_wp_error( $run ) ) {
			return $run;
		}
		$target    = self::field( 'target' );
		$is_left   = static fn( array $link ) => 'open' === $link['fate'] && in_array( $target, array( $link['target'], strstr( (string) $link['target'], '#', true ) ), true );
		$written   = count( wp_list_filter( $run['changes'], array( 'state' => 'written' ) ) );
		$in_review = count( wp_list_filter( $run['bugs'], array( 'status' => 'review' ) ) );
		$left      = array_values( array_filter( $run['bugs'], static fn( array $bug ) => 'review' !== $bug['status'] && array_filter( $bug['occurrences'], $is_left ) ) );
		$sentences = array();
		if ( $written ) {
			/* translators: %s: a number. */
			$sentences[] = sprintf( _n( '%s change was written. You can undo it under Changes.', '%s changes were written. You can undo them under Changes.', $written, 'sitemend' ), number_format_i18n( $written ) );
		}
		if ( $in_review ) {
			/* translators: %s: a number. */
			$sentences[] = sprintf( _n( '%s change is ready. It is written once you approve it, under To approve.', '%s changes are ready. They are written once you approve them, under To approve.', $in_review, 'sitemend' ), number_format_i18n( $in_review ) );
		}
		$is_done = $sentences && ! $left && empty( $run['skipped'] );
		if ( $left ) {
			/* translators: %s: a number. */
			$sentences[] = sprintf( _n( 'The link is not changed on %s page.', 'The link is not changed on %s pages.', count( $left ), 'sitemend' ), number_format_i18n( count( $left ) ) );
			$sentences[] = Sitemend_Admin_Html::without_commands( (string) $left[0]['reason'] );
		} elseif ( ! $sentences ) {
			$sentences[] = __( 'Nothing was written.', 'sitemend' );
		}
		$sentences[] = Sitemend_Admin_Html::without_commands( implode( "\n", $run['notices'] ) );
		return new Sitemend_Admin_Notice( $is_done ? 'success' : 'warning', implode( ' ', array_filter( $sentences ) ) );
	}
}
